/* Where models lie on disk. A path is a model's file, a folder of such files, or a repository in
 * Triton's layout. */
#ifndef TARN_SERVER_CORE_LAYOUT_H
#define TARN_SERVER_CORE_LAYOUT_H

#include "server/core/version.h"

typedef struct model_source {
    char name[NAME_MAX + 1];
    char path[PATH_MAX];
    bool is_file;  /* else a folder of versions */
    bool is_named; /* the file is one of the server's paths */
} model_source;

/* Calls `found` for each model of a path, until that fails. `skipped` is called for what only looks
 * like one. The reason for a failure holds no path. */
typedef struct model_visitor {
    bool (*found)(void *user, const model_source *source, problem *why);
    void (*skipped)(void *user, const char *path, const char *reason);
    void *user;
} model_visitor;

bool layout_visit(const char *path, const model_visitor *visitor, problem *why);

/* Reads a model's configuration, if it has one, and gives the versions to load, as int64_t. */
bool layout_read_model(const model_source *source, model_config *config, buffer *numbers,
                       problem *why);

bool layout_version_file(const model_source *source, const model_config *config, int64_t number,
                         char path[PATH_MAX]);

#endif
