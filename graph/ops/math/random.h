/* Engine "random". The row's variant is the distribution. */
#ifndef TARN_GRAPH_OPS_MATH_RANDOM_H
#define TARN_GRAPH_OPS_MATH_RANDOM_H

#include "graph/op.h"
#include "graph/ops/random_stream.h"

typedef enum distribution {
    RANDOM_UNIFORM,
    RANDOM_NORMAL,
    RANDOM_BERNOULLI,
    RANDOM_MULTINOMIAL,
} distribution;

typedef struct random_params {
    random_stream *stream;
    /* A uniform or normal sample is `offset + scale * x`, for a standard x. */
    double offset;
    double scale;
    /* The attributes; kernels read the output's type and shape. */
    tarn_dtype type;
    shape shape;
    int64_t samples;
} random_params;

#endif
