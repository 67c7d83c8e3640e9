/* Operators that copy by index. Gather and GatherElements have axis_params. So has GatherND, for
 * the first axis after the batch axes. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_GATHER_H
#define TARN_GRAPH_OPS_MOVEMENT_GATHER_H

#include "graph/ops/axis.h"

typedef enum scatter_reduction {
    SCATTER_REPLACE,
    SCATTER_ADD,
    SCATTER_MUL,
    SCATTER_MAX,
    SCATTER_MIN,
    SCATTER_MEAN, /* of an element and its updates; integers round down */
} scatter_reduction;

/* Engine "ScatterElements", and ScatterND. */
typedef struct scatter_params {
    axis_params along;
    scatter_reduction reduction;
} scatter_params;

typedef struct tensor_scatter_params {
    axis_params along;
    bool circular;
} tensor_scatter_params;

#endif
