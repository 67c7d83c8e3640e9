/* Operators that work along each line, or on each matrix, of a tensor. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_LINES_H
#define TARN_GRAPH_OPS_MOVEMENT_LINES_H

#include "graph/ops/axis.h"

/* Engine "cumulative": CumSum and CumProd. Input 1 is the axis. LogCumSumExp has axis_params. */
typedef struct cumulative_params {
    bool product;
    bool exclusive;
    bool reverse;
} cumulative_params;

/* ReverseSequence. Of axes 0 and 1, the other one is time. */
typedef struct reverse_params {
    int batch_axis;
} reverse_params;

/* Trilu. Input 1 is the diagonal. */
typedef struct triangle_params {
    bool upper;
} triangle_params;

#endif
