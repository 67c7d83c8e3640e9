/* The row that a pass gives to attention that a model spells out. */
#include "graph/ops/nn/attention.h"

/* Whether `s` holds the scores, with only its stack of matrices shaped otherwise. */
static bool holds_scores(const shape *s, const shape *scores) {
    return s->rank >= 2 && shape_count(s) == shape_count(scores) &&
           s->dims[s->rank - 1] == scores->dims[scores->rank - 1] &&
           s->dims[s->rank - 2] == scores->dims[scores->rank - 2];
}

/* An operand's own matrices, one for each of `like`'s. */
static bool stack_like(const shape *own, const shape *like, matrix_stack *result) {
    shape to = *like;
    for (int a = 1; a <= 2; a++)
        to.dims[to.rank - a] = own->dims[own->rank - a];
    return stack_broadcast(own, &to, result);
}

static tarn_status *infer_spelt_attention(call *c) {
    attention_params *p = c->params;
    const shape *weights = &c->in[SPELT_WEIGHTS].shape, *v = &c->in[ATTENTION_VALUE].shape;
    shape q = c->in[0].shape, k = c->in[ATTENTION_KEY].shape, scores;
    if (q.rank < 2 || k.rank < 2 || v->rank < 2)
        return declined();
    q.rank -= 2;
    k.rank -= 2;
    TRY(shape_broadcast(&q, &k, &scores));
    p->queries = scores.dims[scores.rank++] = q.dims[q.rank];
    p->total = p->mask_length = scores.dims[scores.rank++] = k.dims[k.rank + !p->keys_are_rows];
    TRY(shape_check(&scores));
    bool fits = holds_scores(&c->in[SPELT_SCORES].shape, &scores) &&
                holds_scores(weights, &scores) && stack_like(v, weights, &p->stacks[2]);
    for (int i = 0; i <= ATTENTION_KEY; i++)
        fits = fits && stack_like(&c->in[i].shape, &scores, &p->stacks[i]);
    for (score_mask *m = p->masks; m < p->masks + p->mask_count; m++) {
        const shape *masked = &c->in[m->input + 1].shape;
        fits = fits && holds_scores(masked, &scores) &&
               stack_broadcast(&c->in[m->input].shape, masked, &m->stack);
    }
    if (!fits)
        return declined();
    matrix_stack *keys = &p->stacks[ATTENTION_KEY];
    if (!p->keys_are_rows) {
        stack_axis rows = keys->columns;
        keys->columns = keys->rows;
        keys->rows = rows;
    }
    shape *out = &c->out[0].shape;
    *out = *weights;
    out->dims[out->rank - 1] = v->dims[v->rank - 1];
    TRY(shape_check(out));
    stack_broadcast(out, out, &p->result);
    p->q.count = p->problems = stack_count(&p->result);
    return NULL;
}

_Static_assert(MOST_MASKS == 3, "each mask's shape is listed here");

const op_def spelt_attention_op = {
    "Attention", .infer = infer_spelt_attention, .params_size = sizeof(attention_params),
    .shape_only_inputs = INPUT(SPELT_SCORES) | INPUT(SPELT_WEIGHTS) | INPUT(SPELT_MASKS + 1) |
                         INPUT(SPELT_MASKS + 3) | INPUT(SPELT_MASKS + 5),
    .stack_of = attention_stack_of};
