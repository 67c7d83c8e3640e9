/* LinearAttention and CausalConvWithState, the layers of linear-attention models. Each takes the
 * state that an earlier step left as input 3, and gives the next as output 1. */
#ifndef TARN_GRAPH_OPS_LINEAR_ATTENTION_H
#define TARN_GRAPH_OPS_LINEAR_ATTENTION_H

#include "graph/ops/heads.h"
#include "graph/ops/unary.h"

enum { PAST_STATE_INPUT = 3, LINEAR_DECAY, LINEAR_BETA };

/* The update rule follows from which of decay and beta are there. */
typedef struct linear_attention_params {
    int64_t q_heads, kv_heads; /* attributes; kernels read the fields below */
    double scale;
    heads q, k, v, y;
    heads decay; /* of size 1, or the keys' size */
    heads beta;  /* of size 1, with one head or the keys' heads */
} linear_attention_params;

/* CausalConvWithState's params are its activation, a `unary`. */

#endif
