/* The models being served. */
#ifndef TARN_SERVER_CORE_REPOSITORY_H
#define TARN_SERVER_CORE_REPOSITORY_H

#include "server/core/layout.h"

typedef struct version_set {
    model_version *items[2 * MAX_VERSIONS]; /* ascending; the folder's, and those still serving */
    size_t count;
} version_set;

/* Made only for a name that is on disk, and kept until the server stops. */
typedef struct model_entry {
    struct model_entry *next; /* by name */
    char name[NAME_MAX + 1];
    model_source source;
    version_set versions;
    problem failure; /* why it has none */
    bool wanted;     /* the server is not ready without it */
    model_metrics metrics;
    version_stats *stats;
} model_entry;

/* Only one thread at a time may load or unload. */
typedef struct repository {
    const server_config *config;
    pthread_mutex_t lock; /* the list and its entries; never held while a file is read */
    model_entry *models;
} repository;

/* Loads every model. In a folder, a broken one is logged and is no failure. The repository needs
 * closing either way. */
bool repository_open(repository *r, const server_config *config, problem *why);
void repository_close(repository *r);

/* Notes the models that have appeared, without loading them. */
bool repository_scan(repository *r, problem *why);

/* Reads the model's versions afresh and swaps them in. If any is broken it fails, and whatever was
 * serving and has no working replacement stays. */
bool repository_load(repository *r, const char *name, problem *why);
bool repository_unload(repository *r, const char *name, problem *why);

/* NULL, with the reason, for an unknown name. */
model_entry *repository_find(repository *r, const char *name, problem *why);

/* A reference to a working version: the one named, or the highest for "". */
model_version *repository_acquire(repository *r, model_entry *m, const char *version, problem *why);

bool repository_ready(repository *r);

/* These give lists, or NULL for want of memory. `only` and `v` narrow the last, unless they are
 * NULL.
 */
json_t *repository_index(repository *r, bool only_ready);
json_t *repository_versions(repository *r, const model_entry *m);
json_t *repository_stats(repository *r, const model_entry *only, const model_version *v);

#endif
