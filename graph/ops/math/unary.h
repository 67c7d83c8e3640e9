#ifndef TARN_GRAPH_OPS_MATH_UNARY_H
#define TARN_GRAPH_OPS_MATH_UNARY_H

#include "graph/op.h"

/* The operator of a node that a pass gives a `unary` of its own. */
extern const op_def any_unary_op;

#endif
