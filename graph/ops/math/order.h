/* Operators that rank or select elements. */
#ifndef TARN_GRAPH_OPS_MATH_ORDER_H
#define TARN_GRAPH_OPS_MATH_ORDER_H

#include "graph/ops/axis.h"

/* TopK, and engine "arg_extreme": ArgMax and ArgMin. */
typedef struct rank_params {
    axis_params along;
    bool smallest;
    bool last_of_equals;
    bool keeps_axis;
} rank_params;

/* Compress and Unique. They are dynamic, so the kernel resolves the axis. */
typedef struct select_params {
    int64_t axis;
    bool flattens; /* there is no axis */
    bool sorted;
} select_params;

#endif
