/* MoE: each token goes through the two layers of the few experts that score highest for it. */
#ifndef TARN_GRAPH_OPS_CONTRIB_EXPERTS_H
#define TARN_GRAPH_OPS_CONTRIB_EXPERTS_H

#include "graph/ops/contrib/quantised_blocks.h"

/* A layer's weights are [experts, outputs, inputs], and its bias is the next input. */
enum { EXPERTS_SCORES = 1, EXPERTS_FIRST_LAYER = 2, EXPERTS_SECOND_LAYER = 4 };

/* Only QMoE has these. The first two count from a layer's weights. The shares, if given, weigh the
 * chosen experts in place of their scores' softmax. */
enum { EXPERTS_SCALES = 4, EXPERTS_ZEROS = 5, EXPERTS_SHARES = 10 };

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
    block_format formats[2]; /* of each layer; 0 bits for weights that are not packed */
} experts_params;

TARN_MUST_USE tarn_status *parse_expert_attributes(parser *p, experts_params *e);

/* Checks all but the layers, and sets the sizes. `inner` counts the weights' elements. */
TARN_MUST_USE tarn_status *resolve_experts(call *c);

#endif
