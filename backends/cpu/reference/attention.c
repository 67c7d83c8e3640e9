/* Attention and FlexAttention, a query at a time. */
#include "backends/cpu/support/attention_cache.h"

#include "backends/backend.h"
#include "backends/cpu/reference/softmax.h"
#include "backends/cpu/support/value_parts.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

/* One query, with room for its work. */
typedef struct query {
    const call *call;
    int64_t batch, head, position;
    double *scores;
    double *vector, *row; /* each as long as the longer of a key and a value */
} query;

static int64_t query_count(const attention_params *p) {
    return p->q.batch * p->q.count * p->q.length;
}

static size_t query_room(const attention_params *p) {
    return (size_t)(p->total + 2 * max_i64(p->k.size, p->v.size));
}

static query query_at(const call *c, int64_t index, double *room) {
    const attention_params *p = c->params;
    int64_t head = index / p->q.length;
    query q = {c, head / p->q.count, head % p->q.count, index % p->q.length, room, room + p->total};
    q.row = q.vector + max_i64(p->k.size, p->v.size);
    return q;
}

static void score_keys(const query *q) {
    const attention_params *p = q->call->params;
    load_reals(tensor_strip(q->call->in, head_offset(&p->q, q->batch, q->head, q->position), 1),
               q->vector, p->q.size);
    for (int64_t key = 0; key < p->total; key++) {
        load_reals(attention_row(q->call, ATTENTION_KEY, q->batch, q->head, key), q->row,
                   p->k.size);
        double sum = 0;
        for (int64_t i = 0; i < p->k.size; i++)
            sum += q->vector[i] * q->row[i];
        q->scores[key] = sum * p->scale;
    }
}

static void add_bias(const query *q, int64_t visible) {
    const attention_params *p = q->call->params;
    const tensor *mask = &q->call->in[ATTENTION_MASK];
    int64_t offset = attention_mask_offset(p, q->batch, q->head, q->position);
    for (int64_t key = 0; key < visible && tensor_present(mask); key++) {
        double bias = tensor_real(mask, offset + key * p->mask_strides[3]);
        q->scores[key] += mask->type != TARN_BOOL ? bias : bias != 0 ? 0 : -INFINITY;
    }
    for (int64_t key = visible; key < p->total; key++)
        q->scores[key] = -INFINITY;
}

/* The softmax, except that a query with every key masked attends to nothing. */
static void weigh_keys(double *scores, int64_t count) {
    int64_t masked = 0;
    while (masked < count && scores[masked] == -INFINITY)
        masked++;
    if (masked < count)
        reference_softmax(SOFTMAX_PLAIN, scores, count);
    else
        memset(scores, 0, (size_t)count * sizeof(double));
}

/* Writes the sum of the first `count` values, weighted by the scores. */
static void mix_values(const query *q, int64_t count) {
    const attention_params *p = q->call->params;
    memset(q->vector, 0, (size_t)p->v.size * sizeof(double));
    for (int64_t key = 0; key < count; key++) {
        load_reals(attention_row(q->call, ATTENTION_VALUE, q->batch, q->head, key), q->row,
                   p->v.size);
        for (int64_t i = 0; i < p->v.size; i++)
            q->vector[i] += q->scores[key] * q->row[i];
    }
    store_reals(tensor_strip(q->call->out, head_offset(&p->y, q->batch, q->head, q->position), 1),
                q->vector, p->v.size);
}

static void show_scores(const query *q, int64_t index, score_stage stage) {
    const attention_params *p = q->call->params;
    const tensor *out = &q->call->out[ATTENTION_SCORES_OUTPUT];
    if (tensor_present(out) && p->stage == stage)
        store_reals(tensor_strip(out, index * p->total, 1), q->scores, p->total);
}

static void attention_range(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const attention_params *p = s->call.params;
    for (int64_t index = begin; index < end; index++) {
        query q = query_at(&s->call, index, (double *)s->scratch + (size_t)thread * query_room(p));
        int64_t visible = attention_visible(&s->call, q.batch, q.position);
        score_keys(&q);
        show_scores(&q, index, SCORES_RAW);
        for (int64_t key = 0; key < p->total && p->softcap != 0; key++)
            q.scores[key] = p->softcap * tanh(q.scores[key] / p->softcap);
        show_scores(&q, index, SCORES_CAPPED);
        add_bias(&q, visible);
        show_scores(&q, index, SCORES_BIASED);
        weigh_keys(q.scores, p->total);
        show_scores(&q, index, SCORES_SOFTMAX);
        /* Padding may hold anything. */
        mix_values(&q, visible);
    }
}

static tarn_status *run_attention(step *s) {
    const attention_params *p = s->call.params;
    TRY(attention_update_cache(&s->call));
    if (s->scratch_bytes)
        parallel_for(query_count(p), p->total * (p->k.size + p->v.size), attention_range, s);
    return NULL;
}

static tarn_status *prepare_attention(prepare_context *context, step *s) {
    (void)context;
    const attention_params *p = s->call.params;
    if (query_count(p))
        s->scratch_bytes = (size_t)parallel_threads() * query_room(p) * sizeof(double);
    s->run = run_attention;
    return NULL;
}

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
        score_keys(&q);
        store_reals(tensor_strip(&(*scores)->tensor, index * keys, 1), q.scores, keys);
    }
    if (p->has_score_mod)
        TRY(modify(e, 0, "the result of score_mod", scores));
    for (int64_t index = 0; index < count && keys; index++) {
        strip row = tensor_strip(&(*scores)->tensor, index * keys, 1);
        load_reals(row, room, keys);
        weigh_keys(room, keys);
        store_reals(row, room, keys);
    }
    if (p->has_prob_mod)
        TRY(modify(e, p->has_score_mod, "the result of prob_mod", scores));
    for (int64_t index = 0; index < count; index++) {
        query q = query_at(c, index, room);
        load_reals(tensor_strip(&(*scores)->tensor, index * keys, 1), q.scores, keys);
        mix_values(&q, keys);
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

const kernel reference_attention_kernels[] = {
    {"Attention", prepare_attention},
    {"FlexAttention", .evaluate = evaluate_flex},
    {0},
};
