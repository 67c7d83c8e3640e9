#include "backends/cpu/reference/attention.h"

#include "backends/backend.h"
#include "backends/cpu/reference/softmax.h"
#include "backends/cpu/support/attention_cache.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

query query_at(const call *c, int64_t index, double *room) {
    const attention_params *p = c->params;
    int64_t head = index / p->q.length;
    query q = {c,    head / p->q.count,  head % p->q.count, index % p->q.length,
               room, room + p->total + 1};
    q.row = q.vector + max_i64(p->k.size, p->v.size);
    return q;
}

void query_score_keys(const query *q) {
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

static void add_bias(const query *q, key_range visible) {
    const attention_params *p = q->call->params;
    const tensor *mask = &q->call->in[ATTENTION_MASK];
    int64_t offset = attention_mask_offset(p, q->batch, q->head, q->position);
    for (int64_t key = visible.begin; key < visible.end && tensor_present(mask); key++) {
        double bias = tensor_real(mask, offset + key * p->mask_strides[3]);
        q->scores[key] += mask->type != TARN_BOOL ? bias : bias != 0 ? 0 : -INFINITY;
    }
    for (int64_t key = 0; key < p->total; key++) {
        if (key < visible.begin || key >= visible.end)
            q->scores[key] = -INFINITY;
    }
}

void query_weigh_keys(double *scores, int64_t count) {
    int64_t masked = 0;
    while (masked < count && scores[masked] == -INFINITY)
        masked++;
    if (masked < count)
        reference_softmax(SOFTMAX_PLAIN, scores, count);
    else
        memset(scores, 0, (size_t)count * sizeof(double));
}

void query_mix_values(const query *q, key_range keys) {
    const attention_params *p = q->call->params;
    memset(q->vector, 0, (size_t)p->v.size * sizeof(double));
    for (int64_t key = keys.begin; key < keys.end; key++) {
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
        key_range visible = attention_visible(&s->call, q.batch, q.position);
        query_score_keys(&q);
        show_scores(&q, index, SCORES_RAW);
        for (int64_t key = 0; key < p->total && p->softcap != 0; key++)
            q.scores[key] = p->softcap * tanh(q.scores[key] / p->softcap);
        show_scores(&q, index, SCORES_CAPPED);
        add_bias(&q, visible);
        show_scores(&q, index, SCORES_BIASED);
        bool sinks = attention_has_sinks(&s->call);
        if (sinks)
            q.scores[p->total] = attention_sink(&s->call, q.head);
        query_weigh_keys(q.scores, p->total + sinks);
        show_scores(&q, index, SCORES_SOFTMAX);
        /* Padding may hold anything. */
        query_mix_values(&q, visible);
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

const kernel reference_attention_kernels[] = {{"Attention", prepare_attention}, {0}};
