/* FlexAttention: attention with subgraphs that change the scores and the probabilities. */
#ifndef TARN_GRAPH_OPS_FLEX_ATTENTION_H
#define TARN_GRAPH_OPS_FLEX_ATTENTION_H

#include "graph/op.h"

typedef struct flex_params {
    bool has_scale;
    float scale;
    tarn_dtype precision; /* of the scores; undefined for the default */
    /* The node's subgraphs are those of these two that it has, in this order. */
    bool changes_scores;
    bool changes_probabilities;
} flex_params;

#endif
