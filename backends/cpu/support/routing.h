/* What MoE's kernels share: which experts a token goes to, and where their weights are. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ROUTING_H
#define TARN_BACKENDS_CPU_SUPPORT_ROUTING_H

#include "backends/cpu/support/contrib_blocks.h"
#include "graph/ops/contrib/experts.h"

typedef struct route {
    int64_t expert;
    double share; /* of the token's output */
} route;

/* Writes `chosen` routes. `room` has a place for each expert. */
void route_token(const call *c, int64_t token, double *room, route *routes);

/* Of the layer whose weights are that input. Its rows run on from one expert to the next. */
block_weights expert_weights(const call *c, int input);

#endif
