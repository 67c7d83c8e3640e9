/* Engine "append", which only the planner makes. Input 0 and the output are the same memory. It
 * writes input 1 there, along the last axis but one. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_APPEND_H
#define TARN_GRAPH_OPS_MOVEMENT_APPEND_H

#include "graph/op.h"

typedef struct append_params {
    int64_t first_row;
} append_params;

extern const op_def append_op;

#endif
