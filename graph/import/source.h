/* What has been read from a model's files. Once the model is imported, they are not needed. */
#ifndef TARN_GRAPH_IMPORT_SOURCE_H
#define TARN_GRAPH_IMPORT_SOURCE_H

#include "graph/import/outline.h"

typedef struct model_source {
    /* For the caller to set. */
    warner warner;
    bool allow_newer_opset;
    uint64_t seed;
    bool tolerates_absent_data; /* such a weight then is no constant, and has no data */
    list extra_outputs;         /* names, which last as long as the source */

    region memory;
    constant_store constants;
    outline outline;
    const char *folder;    /* of external data; NULL for none */
    const char *real_path; /* the model file with links resolved; may be NULL */
    list node_states;      /* in the order in which an import asks for them */
    /* External data, for graph/import/external.c. */
    map ranges;
    map files;  /* by resolved path */
    list paths; /* of those files */
    struct external_file *open_file;
} model_source;

/* With `in_place`, files are mapped, and they or the memory must outlive the source. */
void source_init(model_source *source, bool in_place);
void source_free(model_source *source);

/* `folder` is where external data lies; NULL for the default. */
TARN_MUST_USE tarn_status *source_read_path(model_source *source, const char *path,
                                            const char *folder);
TARN_MUST_USE tarn_status *source_read_memory(model_source *source, const void *bytes, size_t size,
                                              const char *folder);

#endif
