/* Engine "softmax": Softmax, LogSoftmax and Hardmax along the middle of [outer, length, inner]. */
#ifndef TARN_GRAPH_OPS_NN_SOFTMAX_H
#define TARN_GRAPH_OPS_NN_SOFTMAX_H

#include "graph/op.h"

typedef enum softmax_kind { SOFTMAX_PLAIN, SOFTMAX_LOG, SOFTMAX_HARD } softmax_kind;

typedef struct softmax_params {
    softmax_kind kind;
    int64_t outer, length, inner;
    int64_t axis;
    bool flattens; /* before opset 13, the axes from `axis` on count as one */
} softmax_params;

#endif
