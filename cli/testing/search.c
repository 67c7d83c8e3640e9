#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/support/report.h"
#include "cli/testing/cases.h"

static bool holds_model(const char *folder) {
    struct stat status;
    char *path = format("%s/model.onnx", folder);
    bool found = lstat(path, &status) == 0; /* a broken link is a case that fails */
    free(path);
    return found;
}

/* The folder's own name, even when it was given as ".". */
static char *case_name(const char *folder) {
    const char *last = basename(folder);
    bool relative = strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
    char *resolved = relative ? realpath(folder, NULL) : NULL;
    char *name = format("%s", resolved ? basename(resolved) : last);
    free(resolved);
    return name;
}

static void add_case(const char *folder, const string_list *filters, case_list *cases) {
    char *name = case_name(folder);
    bool wanted = filters->count == 0;
    for (size_t i = 0; i < filters->count; i++)
        wanted |= fnmatch(filters->items[i], name, 0) == 0;
    if (!wanted) {
        free(name);
        return;
    }
    cases->items = grow(cases->items, cases->count, sizeof *cases->items);
    cases->items[cases->count++] = (test_case){.path = format("%s", folder), .name = name};
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool walk(FTS *tree, const string_list *filters, case_list *cases) {
    for (FTSENT *entry; (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            return fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));
        if (entry->fts_level == FTS_ROOTLEVEL && kind != FTS_D && kind != FTS_DP)
            return fail("%s: is not a folder", entry->fts_path);
        if (kind == FTS_D && holds_model(entry->fts_path))
            add_case(entry->fts_path, filters, cases);
    }
    return true;
}

static bool search(const char *path, const string_list *filters, case_list *cases) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *roots[] = {format("%.*s", (int)length, path), NULL};
    FTS *tree = fts_open(roots, FTS_LOGICAL, by_name); /* follows links, and notices cycles */
    bool ok = tree ? walk(tree, filters, cases) : fail("%s: %s", path, strerror(errno));
    if (tree)
        fts_close(tree);
    free(roots[0]);
    return ok;
}

bool find_cases(const string_list *paths, const string_list *filters, case_list *cases) {
    for (size_t i = 0; i < paths->count; i++) {
        size_t before = cases->count;
        if (!search(paths->items[i], filters, cases))
            return false;
        if (filters->count == 0 && cases->count == before)
            return fail("%s: no folder here holds a model.onnx", paths->items[i]);
    }
    return cases->count > 0 || fail("no test case matches --filter");
}

void free_cases(case_list *cases) {
    for (size_t i = 0; i < cases->count; i++) {
        free(cases->items[i].path);
        free(cases->items[i].name);
        free(cases->items[i].message);
    }
    free(cases->items);
}
