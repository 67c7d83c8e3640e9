/* Operators that make a tensor from shapes alone. */
#ifndef TARN_GRAPH_OPS_GENERATE_H
#define TARN_GRAPH_OPS_GENERATE_H

#include "graph/op.h"

/* Shape: the axes [start, end). */
typedef struct shape_params {
    int64_t start;
    int64_t end;
} shape_params;

/* ConstantOfShape. */
typedef struct fill_params {
    tensor value;
} fill_params;

#endif
