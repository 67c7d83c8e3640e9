/* LinearAttention. It takes the state that an earlier call returned, and returns the next. */
#ifndef TARN_GRAPH_OPS_NN_LINEAR_ATTENTION_H
#define TARN_GRAPH_OPS_NN_LINEAR_ATTENTION_H

#include "graph/ops/nn/heads.h"

enum { PAST_STATE_INPUT = 3, LINEAR_DECAY, LINEAR_BETA };
enum { PRESENT_STATE_OUTPUT = 1, EVERY_STATE_OUTPUT };

/* The update rule follows from which of decay and beta are there. Each head of the values has a
 * state. Either several heads of the queries read one state, or several states share a head of the
 * queries and keys. */
typedef struct linear_attention_params {
    int64_t q_heads, kv_heads, v_heads; /* attributes; kernels read the fields below */
    double scale;
    heads q, k, v, y;
    heads decay; /* of size 1, or the keys' size */
    heads beta;  /* of size 1, with one head or the values' heads */
} linear_attention_params;

#endif
