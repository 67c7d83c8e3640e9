#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/support/alloc.h"
#include "cli/support/input_guard.h"
#include "cli/testing/cases.h"

static bool is_test_data(const FTSENT *entry) {
    if (entry->fts_level == 1)
        return fnmatch("data.json", entry->fts_name, 0) == 0;
    return fnmatch("input_*.pb", entry->fts_name, 0) == 0 ||
           fnmatch("output_*.pb", entry->fts_name, 0) == 0;
}

static void guard_test_data(char *folder) {
    FTS *tree = fts_open((char *[]){folder, NULL}, FTS_LOGICAL, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_F && is_test_data(entry))
            guard_input(entry->fts_path);
        else if (entry->fts_level > 0 && fnmatch("test_data_set_*", entry->fts_name, 0) != 0)
            fts_set(tree, entry, FTS_SKIP);
    }
    fts_close(tree);
}

/* A model that is broken is left for its case to report. */
static void guard_case_model(const char *folder) {
    char *path = format("%s/model.onnx", folder);
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.describe_only = true;
    options.threads = 1;
    tarn_session *session;
    tarn_status_free(tarn_session_open(path, &options, &session));
    if (session)
        guard_model(path, tarn_session_info(session));
    else
        guard_input(path);
    tarn_session_free(session);
    free(path);
}

bool report_spares_cases(const char *path, const case_list *cases) {
    if (!path || access(path, F_OK) != 0)
        return true;
    for (size_t i = 0; i < cases->count; i++) {
        guard_case_model(cases->items[i].path);
        guard_test_data(cases->items[i].path);
    }
    return may_write(path);
}
