/* Reading an ONNX model into the IR. */
#ifndef TARN_GRAPH_MODEL_H
#define TARN_GRAPH_MODEL_H

#include "base/file.h"
#include "graph/graph.h"

typedef struct model_source {
    file_view file;        /* must outlive the model, whose weights point into it */
    const char *folder;    /* of external data; NULL for none */
    const char *real_path; /* the model file with links resolved; may be NULL */
    bool copy_files;
} model_source;

typedef struct model {
    region memory;
    tarn_model_info info;
    /* Its inputs and outputs follow those of `info`. It can run only if check_supported passes. */
    graph *graph;
    /* With `overridable`: for each input, its default value, which may not be present. */
    tensor *defaults;
    list files; /* of file_view, by address: everything that weights point into */
} model;

/* Refuses an encoded message that is past protobuf's limit. */
TARN_MUST_USE tarn_status *model_check_size(size_t bytes);

/* An initializer that is also an input becomes a constant, or with `overridable` an input. Free the
 * zero-initialised model's memory afterwards, whether this succeeds or not. */
TARN_MUST_USE tarn_status *model_import(const model_source *source, bool overridable, model *m);

/* Lists every unsupported operator in one error. */
TARN_MUST_USE tarn_status *model_check_supported(const model *m);

/* Gives back the pages of a mapped weight that has been repacked. It stays readable. */
void model_release_weight(const model *m, const tensor *weight);

/* Whether a concrete shape agrees with what the file declares. */
bool port_allows(const tarn_port *port, const shape *s);

typedef struct port_text {
    char text[512];
} port_text;

/* Such as "[batch,3,224,?]". */
port_text port_format(const tarn_port *port);

#endif
