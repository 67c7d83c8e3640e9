/* Attention and FlexAttention: softmax(scale * Q K' + bias) V. */
#ifndef TARN_GRAPH_OPS_NN_ATTENTION_H
#define TARN_GRAPH_OPS_NN_ATTENTION_H

#include "graph/ops/nn/heads.h"

enum { ATTENTION_MASK = 3, ATTENTION_PAST_KEY, ATTENTION_PAST_VALUE, ATTENTION_KEY_COUNTS };
/* Inputs that only ONNX Runtime's operators bring. */
enum {
    /* With the key counts: the position of each sample's first query. */
    ATTENTION_QUERY_STARTS = ATTENTION_KEY_COUNTS + 1,
    /* For each head, or one for all: a score that takes its share of the softmax, and has no value.
     */
    ATTENTION_SINKS,
};
enum { ATTENTION_SCORES_OUTPUT = 3 };

/* The inputs that hold the new keys and values, and the outputs that hold all of them. */
typedef enum attention_operand { ATTENTION_KEY = 1, ATTENTION_VALUE } attention_operand;

/* What the scores output shows. */
typedef enum score_stage { SCORES_RAW, SCORES_CAPPED, SCORES_BIASED, SCORES_SOFTMAX } score_stage;

typedef struct attention_params {
    /* How far before and after its own position a query sees; -1 for no bound. */
    int64_t left_window, right_window;
    double scale;
    float softcap; /* 0 for none */
    score_stage stage;
    tarn_dtype softmax_type;
    heads q, k, v, y;
    int64_t past, total; /* keys from earlier steps, and with the new ones */
    /* Keys past `mask_length` are hidden. The strides are for [batch, heads, queries, keys]. */
    int64_t mask_length;
    int64_t mask_strides[4];

    /* Attributes; kernels read the fields above. */
    int64_t q_heads, kv_heads;
    bool has_scale, pads_mask;
    bool mixes_ranks;                 /* K and V need not have Q's */
    bool has_score_mod, has_prob_mod; /* FlexAttention's subgraphs, in that order */
} attention_params;

/* Checks Q, K and V, fills the geometry for no past and no mask, and gives the output's shape. */
TARN_MUST_USE tarn_status *resolve_attention(attention_params *p, const tensor *in, shape *out);

TARN_MUST_USE tarn_status *infer_attention(call *c);

/* The key or value at `position` of the whole sequence, for query head `head`. */
strip attention_row(const call *c, attention_operand operand, int64_t batch, int64_t head,
                    int64_t position);

typedef struct key_range {
    int64_t begin, end;
} key_range;

/* The keys that a query may see if the mask lets it. Neither end falls as the query rises. */
key_range attention_visible(const call *c, int64_t batch, int64_t query);

static inline bool attention_has_sinks(const call *c) {
    return tensor_present(call_input(c, ATTENTION_SINKS));
}

static inline double attention_sink(const call *c, int64_t head) {
    const tensor *sinks = &c->in[ATTENTION_SINKS];
    return tensor_real(sinks, sinks->shape.rank ? head : 0);
}

static inline int64_t attention_mask_offset(const attention_params *p, int64_t batch, int64_t head,
                                            int64_t query) {
    return batch * p->mask_strides[0] + head * p->mask_strides[1] + query * p->mask_strides[2];
}

#endif
