/* Attention and FlexAttention: softmax(scale * Q K' + bias) V. */
#ifndef TARN_GRAPH_OPS_NN_ATTENTION_H
#define TARN_GRAPH_OPS_NN_ATTENTION_H

#include "graph/ops/nn/heads.h"

#include <math.h>

enum { ATTENTION_MASK = 3, ATTENTION_PAST_KEY, ATTENTION_PAST_VALUE, ATTENTION_KEY_COUNTS };
/* Inputs that only ONNX Runtime's operators bring. */
enum {
    /* With the key counts: the position of each sample's first query. */
    ATTENTION_QUERY_STARTS = ATTENTION_KEY_COUNTS + 1,
    /* For each head, or one for all: a score that takes its share of the softmax, and has no value.
     */
    ATTENTION_SINKS,
};
/* Inputs that only a pass brings. The first two give the shapes that the Softmax and the second
 * product see. Each mask is followed by the shape of the scores that it meets. */
enum { MOST_MASKS = 3 };
enum {
    SPELT_SCORES = ATTENTION_SINKS + 1,
    SPELT_WEIGHTS,
    SPELT_MASKS,
    SPELT_INPUTS = SPELT_MASKS + 2 * MOST_MASKS,
};
enum { ATTENTION_SCORES_OUTPUT = 3 };

/* The inputs that hold the new keys and values, and the outputs that hold all of them. */
typedef enum attention_operand { ATTENTION_KEY = 1, ATTENTION_VALUE } attention_operand;

/* What the scores output shows. */
typedef enum score_stage { SCORES_RAW, SCORES_CAPPED, SCORES_BIASED, SCORES_SOFTMAX } score_stage;

typedef enum mask_action {
    MASK_ADDS,   /* a number, or -inf where a flag is false */
    MASK_RAISES, /* the larger of the two */
    MASK_KEEPS,  /* the score where a flag is true, and else `fill` */
    MASK_FILLS,  /* the other way round */
} mask_action;

typedef struct score_mask {
    mask_action action;
    float fill;
    int input;
    matrix_stack stack;
} score_mask;

/* The weights of a query whose highest score is not finite. */
typedef enum lost_rows {
    LOST_ROWS_ARE_ZERO_IF_MASKED, /* if it is -inf; otherwise NaN */
    LOST_ROWS_ARE_NAN,
    LOST_ROWS_ARE_ZERO,
} lost_rows;

/* A problem is one head of one sample. Each stack has a matrix for each, with a row for each
 * position. */
typedef struct attention_params {
    /* How far before and after its own position a query sees; -1 for no bound. */
    int64_t left_window, right_window;
    double scale;
    float softcap; /* 0 for none */
    score_stage stage;
    lost_rows lost_rows;
    tarn_dtype softmax_type;
    int64_t problems, queries;
    int64_t past, total;    /* keys from earlier steps, and with the new ones */
    int64_t mask_length;    /* keys past it are hidden */
    matrix_stack stacks[3]; /* Q, and the new K and V */
    matrix_stack result;    /* its rows are contiguous */
    int mask_count;
    score_mask masks[MOST_MASKS]; /* in the order in which they apply */
    heads q, k, v;                /* for the cache; a sample has q.count problems */

    /* Attributes; kernels read the fields above. */
    int64_t q_heads, kv_heads;
    bool has_scale, pads_mask;
    bool keys_are_rows;               /* of a pass's K, which is otherwise transposed */
    bool mixes_ranks;                 /* K and V need not have Q's */
    bool has_score_mod, has_prob_mod; /* FlexAttention's subgraphs, in that order */
} attention_params;

/* Checks Q, K and V, fills the geometry for no past and no mask, and gives the output's shape. */
TARN_MUST_USE tarn_status *resolve_attention(attention_params *p, const tensor *in, shape *out);

TARN_MUST_USE tarn_status *infer_attention(call *c);

matrix_stack *attention_stack_of(void *params, int input);

/* For a row that takes a past. */
#define ATTENTION_ENGINE                                                                           \
    .updates = {0, 1 + ATTENTION_PAST_KEY, 1 + ATTENTION_PAST_VALUE}, .stack_of = attention_stack_of

extern const op_def spelt_attention_op;

/* The key or value at `position` of the whole sequence. */
strip attention_row(const call *c, attention_operand operand, int64_t problem, int64_t position);

/* The past rows lie apart from the new ones. This is where those from `position` on stop, */
static inline int64_t attention_stretch_end(const attention_params *p, int64_t position,
                                            int64_t end) {
    return position < p->past ? min_i64(p->past, end) : end;
}

/* and this is the distance between them. */
static inline int64_t attention_pitch(const attention_params *p, attention_operand operand,
                                      int64_t position) {
    return position < p->past ? p->stacks[operand].columns.length : p->stacks[operand].rows.stride;
}

typedef struct key_range {
    int64_t begin, end;
} key_range;

/* Of a sample's first `keys`, those within the window round `position`. */
SHARED_INLINE key_range attention_window(const attention_params *p, int64_t keys,
                                         int64_t position) {
    int64_t end = min_i64(p->mask_length, keys);
    if (p->right_window >= 0)
        end = clamp_i64(position + p->right_window + 1, 0, end);
    key_range seen = {p->left_window < 0 ? 0 : clamp_i64(position - p->left_window, 0, end), end};
    return seen;
}

/* The keys that a query may see if the mask lets it. Neither end falls as the query rises. */
key_range attention_visible(const call *c, int64_t problem, int64_t query);

static inline bool attention_has_sinks(const call *c) {
    return tensor_present(call_input(c, ATTENTION_SINKS));
}

static inline double attention_sink(const call *c, int64_t problem) {
    const tensor *sinks = &c->in[ATTENTION_SINKS];
    return tensor_real(sinks, sinks->shape.rank ? problem % sinks->shape.dims[0] : 0);
}

SHARED_INLINE int64_t mask_offset(const score_mask *m, int64_t problem, int64_t query,
                                  int64_t key) {
    return stack_offset(&m->stack, problem, query) + key * m->stack.columns.stride;
}

SHARED_INLINE bool attention_zeroes_row(const attention_params *p, double highest_score) {
    return p->lost_rows == LOST_ROWS_ARE_ZERO
               ? !isfinite(highest_score)
               : p->lost_rows == LOST_ROWS_ARE_ZERO_IF_MASKED && highest_score == -INFINITY;
}

#endif
