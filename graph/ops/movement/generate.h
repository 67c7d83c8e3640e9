/* Operators that make a tensor from shapes and a few numbers. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_GENERATE_H
#define TARN_GRAPH_OPS_MOVEMENT_GENERATE_H

#include "graph/ops/axis.h"

/* Shape: the axes [start, end). */
typedef struct shape_params {
    int64_t start;
    int64_t end;
} shape_params;

/* ConstantOfShape. */
typedef struct fill_params {
    tensor value;
} fill_params;

/* EyeLike. */
typedef struct eye_params {
    int64_t diagonal;
    tarn_dtype type; /* the attribute; kernels read the output's type */
} eye_params;

/* OneHot. */
typedef struct one_hot_params {
    axis_params along; /* the output's new axis */
    bool wraps; /* a negative index counts from the end; before opset 11 it selects nothing */
} one_hot_params;

#endif
