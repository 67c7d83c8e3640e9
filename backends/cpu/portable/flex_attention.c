#include "backends/cpu/reference/attention.h"
#include "backends/cpu/support/value_parts.h"

/* Replaces `*scores` with what a subgraph makes of them. */
static tarn_status *modify(evaluation *e, size_t subgraph, const char *what, tarn_value **scores) {
    tarn_value *result = NULL;
    TRY(e->run_subgraph(e, subgraph, scores, &result));
    tensor before = (*scores)->tensor;
    tarn_value_free(*scores);
    *scores = result;
    TRY(expect_kind(result, what, TARN_TENSOR));
    TRY(expect_same_type(&result->tensor, what, &before));
    TRY(expect_shape(&result->tensor, what, &before.shape));
    return value_detach(scores);
}

/* The subgraphs see all scores at once, so each stage runs to its end before the next. */
static tarn_status *flex_stages(evaluation *e, const call *c, tarn_value **scores) {
    const attention_params *p = c->params;
    int64_t count = tensor_count(c->out) ? query_count(p) : 0, keys = p->total;
    if (count == 0)
        return NULL;
    double *room;
    NEW(e->memory, room, query_room(p));
    for (int64_t index = 0; index < count; index++) {
        query q = query_at(c, index, room);
        query_score_keys(&q);
        store_reals(tensor_strip(&(*scores)->tensor, index * keys, 1), q.scores, keys);
    }
    if (p->has_score_mod)
        TRY(modify(e, 0, "the result of score_mod", scores));
    for (int64_t index = 0; index < count && keys; index++) {
        strip row = tensor_strip(&(*scores)->tensor, index * keys, 1);
        load_reals(row, room, keys);
        query_weigh_keys(p, room, keys);
        store_reals(row, room, keys);
    }
    if (p->has_prob_mod)
        TRY(modify(e, p->has_score_mod, "the result of prob_mod", scores));
    for (int64_t index = 0; index < count; index++) {
        query q = query_at(c, index, room);
        load_reals(tensor_strip(&(*scores)->tensor, index * keys, 1), q.scores, keys);
        query_mix_values(&q, (key_range){0, keys});
    }
    return NULL;
}

static tarn_status *evaluate_flex(evaluation *e) {
    static const char *const names[] = {"Q", "K", "V"};
    attention_params p = *(const attention_params *)e->node->params;
    tensor in[3];
    for (int i = 0; i < 3; i++) {
        TRY(tensor_input(e, i, names[i], TYPES_FLOAT, &in[i]));
        TRY(expect_same_type(&in[i], names[i], &in[0]));
        TRY(expect_rank(&in[i], names[i], 4, 4));
    }
    shape out;
    TRY(resolve_attention(&p, in, &out));
    TRY(value_new_tensor(in[0].type, &out, &e->out[0]));
    if (p.softmax_type == TARN_UNDEFINED)
        p.softmax_type = in[0].type == TARN_FLOAT64 ? TARN_FLOAT64 : TARN_FLOAT32;
    tarn_value *scores;
    TRY(value_new_tensor(p.softmax_type, &(shape){4, {p.q.batch, p.q.count, p.q.length, p.total}},
                         &scores));
    tarn_status *status =
        flex_stages(e, &(call){e->node->op, &p, in, &e->out[0]->tensor, 3, 1}, &scores);
    tarn_value_free(scores);
    return status;
}

const kernel portable_flex_attention_kernels[] = {{"FlexAttention", .evaluate = evaluate_flex},
                                                  {0}};
