/* The side of the repository that reads the disk. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/core/repository.h"

/* With the lock held. */
static model_entry *enter(repository *r, const model_source *source) {
    model_entry **place = &r->models;
    while (*place && strcmp((*place)->name, source->name) < 0)
        place = &(*place)->next;
    model_entry *m = *place;
    if ((!m || strcmp(m->name, source->name) != 0) && (m = calloc(1, sizeof *m))) {
        memcpy(m->name, source->name, sizeof m->name);
        m->source = *source;
        m->next = *place;
        *place = m;
    }
    return m;
}

/* A name stays with the place where it was first found, for as long as that is there. */
static bool note_model(void *user, const model_source *source, problem *why) {
    repository *r = user;
    pthread_mutex_lock(&r->lock);
    model_entry *m = enter(r, source);
    if (m && strcmp(m->source.path, source->path) != 0 && access(m->source.path, F_OK) != 0)
        m->source = *source;
    pthread_mutex_unlock(&r->lock);
    return m || no_memory(why);
}

bool repository_scan(repository *r, problem *why) {
    bool ok = true;
    for (size_t i = 0; i < r->config->path_count; i++) {
        if (!layout_visit(r->config->paths[i], &(model_visitor){note_model, .user = r}, why)) {
            server_log(r->config, "warning: %s: %s", r->config->paths[i], why->message);
            ok = false;
        }
    }
    return ok;
}

static version_stats *stats_of(model_entry *m, int64_t number) {
    version_stats *stats = m->stats;
    while (stats && stats->number != number)
        stats = stats->next;
    if (!stats && (stats = calloc(1, sizeof *stats))) {
        stats->number = number;
        stats->next = m->stats;
        m->stats = stats;
    }
    return stats;
}

static bool open_versions(repository *r, model_entry *m, version_set *set, problem *why) {
    pthread_mutex_lock(&r->lock);
    const model_source source = m->source;
    pthread_mutex_unlock(&r->lock);
    model_config config;
    buffer numbers = {0};
    bool ok = layout_read_model(&source, &config, &numbers, why);
    for (size_t i = 0; ok && i < numbers.size / sizeof(int64_t); i++) {
        char path[PATH_MAX];
        version_source from = {m->name, path, ((const int64_t *)numbers.data)[i], &config,
                               r->config};
        model_version *v = NULL;
        ok = (layout_version_file(&source, &config, from.number, path) ||
              invalid(why, "its path is too long")) &&
             ((v = version_open(&from)) || no_memory(why));
        if (ok) {
            set->items[set->count++] = v;
            ok = (v->stats = stats_of(m, v->number)) || no_memory(why);
        }
    }
    for (void *at = ok ? json_object_iter(config.warnings) : NULL; at;
         at = json_object_iter_next(config.warnings, at))
        server_log(r->config, "warning: %s/%s", source.path, json_object_iter_key(at));
    for (; !ok && set->count; set->count--)
        version_release(set->items[set->count - 1]);
    config_free(&config);
    buffer_clear(&numbers);
    return ok;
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
static void install(repository *r, model_entry *m, version_set *set, bool wanted,
                    const problem *failure) {
    qsort(set->items, set->count, sizeof *set->items, by_number);
    pthread_mutex_lock(&r->lock);
    version_set old = m->versions;
    m->versions = *set;
    m->wanted = wanted;
    m->failure = failure ? *failure : (problem){0};
    pthread_mutex_unlock(&r->lock);
    for (size_t i = 0; i < old.count; i++)
        version_release(old.items[i]);
}

static bool load(repository *r, model_entry *m, problem *why) {
    version_set set = {0};
    bool ok = open_versions(r, m, &set, why) && report_versions(r, m->name, &set, why);
    if (!ok)
        keep_serving(&m->versions, &set);
    /* A failed attempt to add a model does not make a ready server unready. */
    install(r, m, &set, ok || m->wanted, ok ? NULL : why);
    if (!ok) {
        problem_locate(why, "model", m->name);
        server_log(r->config, "warning: %s", why->message);
    }
    return ok;
}

bool repository_load(repository *r, const char *name, problem *why) {
    /* The name only picks among the folder's entries; no path is made of the client's text. */
    bool scanned = repository_scan(r, why);
    model_entry *m = repository_find(r, name, scanned ? why : &(problem){0});
    return m && load(r, m, why);
}

bool repository_unload(repository *r, const char *name, problem *why) {
    model_entry *m = repository_find(r, name, why);
    if (!m)
        return false;
    install(r, m, &(version_set){0}, false, NULL);
    server_log(r->config, "unloaded model \"%s\"", m->name);
    return true;
}

/* A failure here stops the server before it has clients, so it can tell everything. */
static bool note_new_model(void *user, const model_source *source, problem *why) {
    const model_entry *m = enter(user, source);
    if (m && strcmp(m->source.path, source->path) != 0)
        return invalid(why, "the name \"%s\" is taken by %s", m->name, m->source.path);
    return m || no_memory(why);
}

static void warn_of_skipping(void *user, const char *path, const char *reason) {
    server_log(((repository *)user)->config, "warning: %s is not served: %s", path, reason);
}

static bool load_named_file(repository *r, model_entry *m, problem *why) {
    version_set set = {0};
    if (!open_versions(r, m, &set, why))
        return false;
    install(r, m, &set, true, NULL);
    if (!set.items[0]->session)
        return invalid(why, "%s", set.items[0]->diagnosis);
    return report_versions(r, m->name, &set, why);
}

bool repository_open(repository *r, const server_config *config, problem *why) {
    *r = (repository){.config = config, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < config->path_count; i++) {
        problem cause;
        if (access(config->paths[i], F_OK) != 0)
            return invalid(why, "%s: %s", config->paths[i], strerror(errno));
        if (!layout_visit(config->paths[i], &(model_visitor){note_new_model, warn_of_skipping, r},
                          &cause))
            return invalid(why, "%s: %s", config->paths[i], cause.message);
    }
    if (!r->models && !config->allow_load)
        return invalid(why, "%s holds no NAME.onnx or NAME/VERSION/" MODEL_FILE, config->paths[0]);
    for (model_entry *m = r->models; m; m = m->next) {
        m->wanted = true;
        if (!m->source.is_named)
            load(r, m, &(problem){0});
        else if (!load_named_file(r, m, why))
            return false;
    }
    return true;
}

void repository_close(repository *r) {
    while (r->models) {
        model_entry *m = r->models;
        r->models = m->next;
        install(r, m, &(version_set){0}, false, NULL);
        for (version_stats *stats; (stats = m->stats); free(stats))
            m->stats = stats->next;
        free(m);
    }
}
