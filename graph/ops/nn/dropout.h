/* Dropout. Inputs 1 and 2 are the ratio and training_mode; before opset 12 it never trains. */
#ifndef TARN_GRAPH_OPS_NN_DROPOUT_H
#define TARN_GRAPH_OPS_NN_DROPOUT_H

#include "graph/op.h"
#include "graph/ops/random_stream.h"

typedef struct dropout_params {
    bool mask_is_bool; /* before opset 10, the mask has the data's type */
    random_stream *stream;
} dropout_params;

#endif
