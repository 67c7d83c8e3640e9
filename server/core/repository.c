/* The side of the repository that answers questions. */
#include "server/core/repository.h"

#include <string.h>

#include "server/support/json_out.h"

model_entry *repository_find(repository *r, const char *name, problem *why) {
    pthread_mutex_lock(&r->lock);
    model_entry *m = r->models;
    while (m && strcmp(m->name, name) != 0)
        m = m->next;
    pthread_mutex_unlock(&r->lock);
    if (!m)
        problem_set(why, FAULT_NOT_FOUND, "there is no model \"%.255s\"", name);
    return m;
}

static model_version *choose(const model_entry *m, const char *version, problem *why) {
    const model_version *broken = NULL;
    for (size_t i = m->versions.count; i-- > 0;) {
        model_version *v = m->versions.items[i];
        if (*version && v->number != version_number(version))
            continue;
        if (!version_trouble(v))
            return v;
        broken = broken ? broken : v;
    }
    if (broken)
        problem_set(why, FAULT_UNAVAILABLE, "not ready: %s", version_trouble(broken));
    else if (m->versions.count)
        problem_set(why, FAULT_NOT_FOUND, "it has no version \"%.30s\"", version);
    else
        problem_set(why, FAULT_UNAVAILABLE, "not ready: %s",
                    m->failure.status ? m->failure.message : "it is not loaded");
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

bool repository_ready(repository *r) {
    bool ready = true;
    problem why;
    pthread_mutex_lock(&r->lock);
    for (const model_entry *m = r->models; m && ready; m = m->next)
        ready = !m->wanted || choose(m, "", &why);
    pthread_mutex_unlock(&r->lock);
    return ready;
}

/* `v` is NULL for a model that is not loaded. */
static json_t *index_row(const model_entry *m, const model_version *v) {
    const char *reason = v                   ? version_trouble(v)
                         : m->failure.status ? m->failure.message
                                             : "not loaded";
    return json_pack("{ss so* ss so}", "name", m->name, "version",
                     v ? json_version(v->number) : NULL, "state", reason ? "UNAVAILABLE" : "READY",
                     "reason", json_message(reason ? reason : ""));
}

json_t *repository_index(repository *r, bool only_ready) {
    json_t *rows = json_array();
    pthread_mutex_lock(&r->lock);
    for (const model_entry *m = r->models; m; m = m->next) {
        if (m->versions.count == 0 && !only_ready)
            rows = json_appended(rows, index_row(m, NULL));
        for (size_t i = 0; i < m->versions.count; i++)
            if (!only_ready || !version_trouble(m->versions.items[i]))
                rows = json_appended(rows, index_row(m, m->versions.items[i]));
    }
    pthread_mutex_unlock(&r->lock);
    return rows;
}

json_t *repository_versions(repository *r, const model_entry *m) {
    json_t *numbers = json_array();
    pthread_mutex_lock(&r->lock);
    for (size_t i = 0; i < m->versions.count; i++)
        if (m->versions.items[i]->session)
            numbers = json_appended(numbers, json_version(m->versions.items[i]->number));
    pthread_mutex_unlock(&r->lock);
    return numbers;
}

json_t *repository_stats(repository *r, const model_entry *only, const model_version *v) {
    json_t *rows = json_array();
    pthread_mutex_lock(&r->lock);
    for (const model_entry *m = r->models; m; m = m->next) {
        for (size_t i = 0; (!only || m == only) && i < m->versions.count; i++) {
            const model_version *each = m->versions.items[i];
            if (each->session && (!v || v->number == each->number))
                rows = json_appended(rows, stats_describe(each->stats, m->name));
        }
    }
    pthread_mutex_unlock(&r->lock);
    return rows;
}
