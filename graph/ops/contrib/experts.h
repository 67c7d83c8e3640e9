/* MoE: each token goes through the two layers of the few experts that score highest for it. */
#ifndef TARN_GRAPH_OPS_CONTRIB_EXPERTS_H
#define TARN_GRAPH_OPS_CONTRIB_EXPERTS_H

#include "graph/op.h"

/* A layer's weights are [experts, outputs, inputs], and its bias is the next input. */
enum { EXPERTS_SCORES = 1, EXPERTS_FIRST_LAYER = 2, EXPERTS_SECOND_LAYER = 4 };

typedef enum expert_activation {
    EXPERT_RELU,
    EXPERT_GELU, /* by tanh */
    EXPERT_SILU,
    EXPERT_IDENTITY,
    EXPERT_SWIGLU, /* the first layer gives pairs of a gate and a value */
} expert_activation;

typedef struct experts_params {
    int64_t chosen;
    bool normalised; /* the chosen experts' shares add up to 1, not all the experts' */
    expert_activation activation;
    float alpha, beta, limit; /* SwiGLU's */
    int64_t tokens, experts, width, inner;
} experts_params;

#endif
