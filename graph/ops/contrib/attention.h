/* ONNX Runtime's Attention and MultiHeadAttention, and the steps that lead them to engine
 * "Attention". */
#ifndef TARN_GRAPH_OPS_CONTRIB_ATTENTION_H
#define TARN_GRAPH_OPS_CONTRIB_ATTENTION_H

#include "graph/parser.h"

/* For a `parse`: all of com.microsoft's Attention that follows the projection. `qkv` is
 * [batch, length, Q's, K's and V's columns], bias included; the other edges may be NULL. It reads
 * the node's attributes, and gives it outputs 0 and 1. */
TARN_MUST_USE tarn_status *emit_projected_attention(parser *p, edge *qkv, edge *mask_index,
                                                    edge *past, edge *attention_bias);

/* Engine "KeyMask": a mask of integers, in any of ONNX Runtime's forms, as a bias for the scores:
 * [batch, 1, 1 or queries, keys]. The other inputs give only their shapes. */
enum { KEY_MASK_QUERY = 1, KEY_MASK_KEY, KEY_MASK_PAST };

typedef struct key_mask_params {
    float hidden;     /* the bias of a key that is masked */
    bool has_ends;    /* the mask lists where each sample's keys end, not a flag for each */
    bool has_starts;  /* and then where they start */
    int64_t steps[3]; /* for flags: the strides for [batch, query, key] */
} key_mask_params;

/* Engine "SplitBias" cuts input 0 into the biases of inputs 1 to 3: Q, K and V. Those of rank 4
 * come from a cache, where they have had theirs, and get a scalar 0. */

#endif
