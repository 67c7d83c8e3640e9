/* One version of a model. It never changes once opened; a reload makes another. */
#ifndef TARN_SERVER_VERSION_H
#define TARN_SERVER_VERSION_H

#include "server.h"

enum { DIAGNOSIS_BYTES = 2048 };

typedef struct model_version {
    _Atomic int references;
    int64_t number;
    tarn_session *session;           /* NULL if it is broken */
    problem failure;                 /* for clients, so it names no file */
    char diagnosis[DIAGNOSIS_BYTES]; /* the whole reason, for the log */
    bool batchable;                  /* the first dimension of every input and output is free */
} model_version;

/* A broken file still gives a version. NULL only for want of memory. */
model_version *version_open(const char *path, int64_t number, const tarn_session_options *options);

model_version *version_retain(model_version *v);

/* The last reference closes the session. Accepts NULL. */
void version_release(model_version *v);

/* The number that a folder or a URL spells, or -1. Each number has one spelling. */
int64_t version_number(const char *text);

#endif
