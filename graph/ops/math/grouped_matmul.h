/* GroupedMatMul: output[token, choice] = input[token] weights[group] + bias[group], where `group`
 * is group_indices[token, choice]. */
#ifndef TARN_GRAPH_OPS_MATH_GROUPED_MATMUL_H
#define TARN_GRAPH_OPS_MATH_GROUPED_MATMUL_H

#include "graph/op.h"

enum { GROUPED_WEIGHTS = 1, GROUPED_INDICES, GROUPED_BIAS };

typedef struct grouped_matmul_params {
    bool transposed; /* each group's weights */
} grouped_matmul_params;

#endif
