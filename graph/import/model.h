/* Reading an ONNX model into the IR. */
#ifndef TARN_GRAPH_IMPORT_MODEL_H
#define TARN_GRAPH_IMPORT_MODEL_H

#include "graph/graph.h"
#include "graph/import/source.h"

typedef struct model {
    region memory;
    tarn_model_info info;
    /* Its inputs and outputs follow those of `info`. It can run only if check_supported passes. */
    graph *graph;
    /* With `overridable`: for each input, its default value, which may not be present. */
    tensor *defaults;
    tarn_opset too_new; /* one that an operator needs, if its domain is set */
} model;

/* An initializer that is also an input becomes a constant, or with `overridable` an input. Only a
 * model that has one can be imported again. The source must outlive the model. Free the
 * zero-initialised model's memory afterwards, whether this succeeds or not. */
TARN_MUST_USE tarn_status *model_import(model_source *source, bool overridable, model *m);

/* Lists every unsupported operator in one error. */
TARN_MUST_USE tarn_status *model_check_supported(const model *m);

/* Whether a concrete shape agrees with what the file declares. */
bool port_allows(const tarn_port *port, const shape *s);

typedef struct port_text {
    char text[512];
} port_text;

/* Such as "[batch,3,224,?]". */
port_text port_format(const tarn_port *port);

#endif
