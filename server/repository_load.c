/* The side of the repository that reads the disk. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "state.h"

/* One visible component of a path, so it cannot lead out of the repository. */
static bool is_model_name(const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c == '/' || *c < 0x20 || *c == 0x7F)
            return false;
    return *name && *name != '.' && strlen(name) <= NAME_MAX && is_utf8(name);
}

static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool has_folder(const char *parent, const char *name) {
    char path[PATH_MAX];
    struct stat about;
    return join(path, parent, name) && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static model_entry *enter(repository *r, const char *name) {
    pthread_mutex_lock(&r->lock);
    model_entry **place = &r->models;
    while (*place && strcmp((*place)->name, name) < 0)
        place = &(*place)->next;
    model_entry *m = *place;
    if ((!m || strcmp(m->name, name) != 0) && (m = calloc(1, sizeof *m))) {
        snprintf(m->name, sizeof m->name, "%s", name);
        m->next = *place;
        *place = m;
    }
    pthread_mutex_unlock(&r->lock);
    return m;
}

bool repository_scan(repository *r, problem *why) {
    if (r->is_file)
        return true;
    DIR *folder = opendir(r->config->path);
    if (!folder) {
        problem_set(why, HTTP_INTERNAL_ERROR, "cannot read the repository: %s", strerror(errno));
        server_log(r->config, "warning: %s: %s", r->config->path, why->message);
        return false;
    }
    bool ok = true;
    for (struct dirent *item; ok && (item = readdir(folder));)
        if (is_model_name(item->d_name) && has_folder(r->config->path, item->d_name))
            ok = enter(r, item->d_name) || no_memory(why);
    closedir(folder);
    return ok;
}

static bool add_version(repository *r, const char *path, int64_t number, version_set *set,
                        problem *why) {
    if (set->count == MAX_VERSIONS)
        return invalid(why, "it has more than %d versions", MAX_VERSIONS);
    model_version *v = version_open(path, number, &r->config->session);
    if (!v)
        return no_memory(why);
    set->items[set->count++] = v;
    return true;
}

static bool open_versions(repository *r, const char *name, version_set *set, problem *why) {
    if (r->is_file)
        return add_version(r, r->config->path, 1, set, why);
    char path[PATH_MAX], file[PATH_MAX + NAME_MAX + sizeof "//model.onnx"];
    DIR *folder = join(path, r->config->path, name) ? opendir(path) : NULL;
    if (!folder)
        return invalid(why, "cannot read its folder: %s", strerror(errno));
    bool ok = true;
    for (struct dirent *item; ok && (item = readdir(folder));) {
        int64_t number = version_number(item->d_name);
        snprintf(file, sizeof file, "%s/%s/model.onnx", path, item->d_name);
        if (number >= 0 && has_folder(path, item->d_name))
            ok = add_version(r, file, number, set, why);
    }
    closedir(folder);
    return ok && (set->count > 0 || invalid(why, "it has no version, such as 1/model.onnx"));
}

static bool report_versions(repository *r, const char *name, const version_set *set, problem *why) {
    bool ok = true;
    for (size_t i = 0; i < set->count; i++) {
        const model_version *v = set->items[i];
        if (v->session) {
            server_log(r->config, "loaded model \"%s\", version %" PRId64, name, v->number);
            continue;
        }
        server_log(r->config, "warning: %s", v->diagnosis);
        ok = invalid(why, "version %" PRId64 ": %s", v->number, v->failure.message);
    }
    return ok;
}

/* Adds the working versions of `old` that have no working successor in `set`. */
static void keep_serving(const version_set *old, version_set *set) {
    for (size_t i = 0; i < old->count; i++) {
        size_t at = 0;
        while (at < set->count && set->items[at]->number != old->items[i]->number)
            at++;
        bool is_new = at == set->count;
        if (!old->items[i]->session || (!is_new && set->items[at]->session) ||
            at == sizeof set->items / sizeof *set->items)
            continue;
        if (is_new)
            set->count++;
        else
            version_release(set->items[at]);
        set->items[at] = version_retain(old->items[i]);
    }
}

static int by_number(const void *a, const void *b) {
    int64_t x = (*(model_version *const *)a)->number, y = (*(model_version *const *)b)->number;
    return (x > y) - (x < y);
}

/* Requests that hold one of the old versions finish on it. */
static void install(repository *r, model_entry *m, version_set *set, bool wanted) {
    qsort(set->items, set->count, sizeof *set->items, by_number);
    pthread_mutex_lock(&r->lock);
    version_set old = m->versions;
    m->versions = *set;
    m->wanted = wanted;
    pthread_mutex_unlock(&r->lock);
    for (size_t i = 0; i < old.count; i++)
        version_release(old.items[i]);
}

static bool load(repository *r, model_entry *m, problem *why) {
    version_set set = {0};
    pthread_mutex_lock(&r->loading);
    bool ok = open_versions(r, m->name, &set, why) && report_versions(r, m->name, &set, why);
    if (!ok)
        keep_serving(&m->versions, &set);
    /* A failed attempt to add a model does not make a ready server unready. */
    install(r, m, &set, ok || m->wanted);
    pthread_mutex_unlock(&r->loading);
    if (!ok) {
        problem_locate(why, "model", m->name);
        server_log(r->config, "warning: %s", why->message);
    }
    return ok;
}

bool repository_load(repository *r, const char *name, problem *why) {
    /* The name only picks among the folder's entries; no path is made of the client's text. */
    model_entry *m = repository_scan(r, why) ? repository_find(r, name, why) : NULL;
    return m && load(r, m, why);
}

bool repository_unload(repository *r, const char *name, problem *why) {
    model_entry *m = repository_find(r, name, why);
    if (!m)
        return false;
    pthread_mutex_lock(&r->loading);
    install(r, m, &(version_set){0}, false);
    pthread_mutex_unlock(&r->loading);
    server_log(r->config, "unloaded model \"%s\"", m->name);
    return true;
}

static bool open_file(repository *r, problem *why) {
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", basename(r->config->path));
    char *suffix = strrchr(name, '.');
    if (suffix && strcmp(suffix, ".onnx") == 0)
        *suffix = '\0';
    if (!is_model_name(name))
        return invalid(why, "%s: the file's name cannot be a model's name", r->config->path);
    version_set set = {0};
    model_entry *m = enter(r, name);
    if (!m || !open_versions(r, name, &set, why))
        return no_memory(why);
    install(r, m, &set, true);
    /* This failure stops the server before it has clients, so it can tell everything. */
    if (!set.items[0]->session)
        return invalid(why, "%s", set.items[0]->diagnosis);
    return report_versions(r, name, &set, why);
}

bool repository_open(repository *r, const server_config *config, problem *why) {
    *r = (repository){
        .config = config, .lock = PTHREAD_MUTEX_INITIALIZER, .loading = PTHREAD_MUTEX_INITIALIZER};
    struct stat about;
    if (stat(config->path, &about) != 0)
        return invalid(why, "%s: %s", config->path, strerror(errno));
    r->is_file = !S_ISDIR(about.st_mode);
    if (r->is_file)
        return open_file(r, why);
    if (!repository_scan(r, why))
        return false;
    if (!r->models && !config->allow_load)
        return invalid(why, "%s holds no NAME/VERSION/model.onnx", config->path);
    for (model_entry *m = r->models; m; m = m->next) {
        m->wanted = true;
        load(r, m, &(problem){0});
    }
    return true;
}

void repository_close(repository *r) {
    while (r->models) {
        model_entry *m = r->models;
        r->models = m->next;
        install(r, m, &(version_set){0}, false);
        free(m);
    }
}
