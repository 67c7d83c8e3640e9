/* The side of the repository that answers questions. */
#include "repository.h"

#include <inttypes.h>
#include <string.h>

model_entry *repository_find(repository *r, const char *name, problem *why) {
    pthread_mutex_lock(&r->lock);
    model_entry *m = r->models;
    while (m && strcmp(m->name, name) != 0)
        m = m->next;
    pthread_mutex_unlock(&r->lock);
    if (!m)
        problem_set(why, HTTP_NOT_FOUND, "there is no model \"%.255s\"", name);
    return m;
}

static model_version *choose(const model_entry *m, const char *version, problem *why) {
    const model_version *broken = NULL;
    for (size_t i = m->versions.count; i-- > 0;) {
        model_version *v = m->versions.items[i];
        if (version && v->number != version_number(version))
            continue;
        if (v->session)
            return v;
        broken = broken ? broken : v;
    }
    if (broken)
        problem_set(why, HTTP_UNAVAILABLE, "not ready: %s", broken->failure.message);
    else if (m->versions.count)
        problem_set(why, HTTP_NOT_FOUND, "it has no version \"%.30s\"", version ? version : "");
    else
        problem_set(why, HTTP_UNAVAILABLE, "not ready: it is not loaded");
    problem_locate(why, "model", m->name);
    return NULL;
}

model_version *repository_acquire(repository *r, model_entry *m, const char *version,
                                  problem *why) {
    pthread_mutex_lock(&r->lock);
    model_version *v = choose(m, version, why);
    if (v)
        version_retain(v);
    pthread_mutex_unlock(&r->lock);
    return v;
}

bool repository_ready(repository *r, problem *why) {
    bool ready = true;
    pthread_mutex_lock(&r->lock);
    for (const model_entry *m = r->models; m && ready; m = m->next)
        ready = !m->wanted || choose(m, NULL, why);
    pthread_mutex_unlock(&r->lock);
    return ready;
}

/* `v` is NULL for a model that is not loaded. */
static void write_row(const model_entry *m, const model_version *v, bool first, buffer *out) {
    buffer_add_text(out, first ? "{\"name\":" : ",{\"name\":");
    buffer_add_json_text(out, m->name);
    if (v)
        buffer_format(out, ",\"version\":\"%" PRId64 "\"", v->number);
    buffer_format(out, ",\"state\":\"%s\",\"reason\":", v && v->session ? "READY" : "UNAVAILABLE");
    buffer_add_json_text(out, v ? v->failure.message : "not loaded");
    buffer_add_text(out, "}");
}

void repository_write_index(repository *r, bool only_ready, buffer *out) {
    size_t rows = 0;
    buffer_add_text(out, "[");
    pthread_mutex_lock(&r->lock);
    for (const model_entry *m = r->models; m; m = m->next) {
        if (m->versions.count == 0 && !only_ready)
            write_row(m, NULL, rows++ == 0, out);
        for (size_t i = 0; i < m->versions.count; i++)
            if (m->versions.items[i]->session || !only_ready)
                write_row(m, m->versions.items[i], rows++ == 0, out);
    }
    pthread_mutex_unlock(&r->lock);
    buffer_add_text(out, "]");
}

void repository_write_versions(repository *r, const model_entry *m, buffer *out) {
    size_t written = 0;
    buffer_add_text(out, "[");
    pthread_mutex_lock(&r->lock);
    for (size_t i = 0; i < m->versions.count; i++)
        if (m->versions.items[i]->session)
            buffer_format(out, "%s\"%" PRId64 "\"", written++ ? "," : "",
                          m->versions.items[i]->number);
    pthread_mutex_unlock(&r->lock);
    buffer_add_text(out, "]");
}
