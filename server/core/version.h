/* One version of a model. A reload makes another. */
#ifndef TARN_SERVER_CORE_VERSION_H
#define TARN_SERVER_CORE_VERSION_H

#include "server/core/config/config.h"
#include "server/core/log.h"
#include "server/core/statistics.h"

typedef struct model_version {
    _Atomic int references;
    int64_t number;
    tarn_session *session;           /* NULL if it is broken */
    problem failure;                 /* for clients, so it names no path */
    char diagnosis[DIAGNOSIS_BYTES]; /* the whole reason, for the log */
    signature signature;
    schedule schedule;
    int threads;
    json_t *config;
    version_stats *stats; /* its model's */
    /* the queue's */
    int waiting, running;
    bool is_quick;
} model_version;

typedef struct version_source {
    const char *model, *path;
    int64_t number;
    model_config *config; /* gets warnings */
    const server_config *server;
} version_source;

/* A broken file still gives a version. NULL only for want of memory. */
model_version *version_open(const version_source *source);

/* Why it cannot serve, for clients; NULL if it can. */
const char *version_trouble(const model_version *v);

model_version *version_retain(model_version *v);

/* The last reference closes the session. Accepts NULL. */
void version_release(model_version *v);

/* The number that a folder or a URL spells, or -1. Each number has one spelling. */
int64_t version_number(const char *text);

#endif
