#include "backends/cpu/reference/attention.h"

#include "backends/backend.h"
#include "backends/cpu/reference/softmax.h"
#include "backends/cpu/support/attention_cache.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

query query_at(const call *c, int64_t index, double *room) {
    const attention_params *p = c->params;
    query q = {c, index / p->queries, index % p->queries, room, room + p->total + 1};
    q.row = q.vector + query_width(p);
    return q;
}

void query_score_keys(const query *q) {
    const attention_params *p = q->call->params;
    const matrix_stack *s = &p->stacks[0];
    int64_t size = s->columns.length;
    load_reals(
        tensor_strip(q->call->in, stack_offset(s, q->problem, q->position), s->columns.stride),
        q->vector, size);
    for (int64_t key = 0; key < p->total; key++) {
        load_reals(attention_row(q->call, ATTENTION_KEY, q->problem, key), q->row, size);
        double sum = 0;
        for (int64_t i = 0; i < size; i++)
            sum += q->vector[i] * q->row[i];
        q->scores[key] = sum * p->scale;
    }
}

static double masked(const score_mask *m, const tensor *mask, int64_t offset, double score) {
    double x = tensor_real(mask, offset);
    switch (m->action) {
    case MASK_ADDS:
        return score + (mask->type != TARN_BOOL ? x : x != 0 ? 0 : -INFINITY);
    case MASK_RAISES:
        return score > x || isnan(score) ? score : x;
    default:
        return (x != 0) == (m->action == MASK_KEEPS) ? score : m->fill;
    }
}

static void add_bias(const query *q, key_range visible) {
    const attention_params *p = q->call->params;
    for (const score_mask *m = p->masks; m < p->masks + p->mask_count; m++) {
        for (int64_t key = visible.begin; key < visible.end; key++)
            q->scores[key] = masked(m, &q->call->in[m->input],
                                    mask_offset(m, q->problem, q->position, key), q->scores[key]);
    }
    for (int64_t key = 0; key < p->total; key++) {
        if (key < visible.begin || key >= visible.end)
            q->scores[key] = -INFINITY;
    }
}

void query_weigh_keys(const attention_params *p, double *scores, int64_t count) {
    double highest = -INFINITY;
    for (int64_t key = 0; key < count; key++)
        highest = scores[key] > highest || isnan(scores[key]) ? scores[key] : highest;
    if (attention_zeroes_row(p, highest))
        memset(scores, 0, (size_t)count * sizeof(double));
    else
        reference_softmax(SOFTMAX_PLAIN, scores, count);
}

void query_mix_values(const query *q, key_range keys) {
    const attention_params *p = q->call->params;
    int64_t size = p->result.columns.length;
    memset(q->vector, 0, (size_t)size * sizeof(double));
    for (int64_t key = keys.begin; key < keys.end; key++) {
        load_reals(attention_row(q->call, ATTENTION_VALUE, q->problem, key), q->row, size);
        for (int64_t i = 0; i < size; i++)
            q->vector[i] += q->scores[key] * q->row[i];
    }
    store_reals(tensor_strip(q->call->out, stack_offset(&p->result, q->problem, q->position), 1),
                q->vector, size);
}

static void show_scores(const query *q, int64_t index, score_stage stage) {
    const attention_params *p = q->call->params;
    const tensor *out = call_output(q->call, ATTENTION_SCORES_OUTPUT);
    if (tensor_present(out) && p->stage == stage)
        store_reals(tensor_strip(out, index * p->total, 1), q->scores, p->total);
}

static void attention_range(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const attention_params *p = s->call.params;
    for (int64_t index = begin; index < end; index++) {
        query q = query_at(&s->call, index, (double *)s->scratch + (size_t)thread * query_room(p));
        key_range visible = attention_visible(&s->call, q.problem, q.position);
        query_score_keys(&q);
        show_scores(&q, index, SCORES_RAW);
        for (int64_t key = 0; key < p->total && p->softcap != 0; key++)
            q.scores[key] = p->softcap * tanh(q.scores[key] / p->softcap);
        show_scores(&q, index, SCORES_CAPPED);
        add_bias(&q, visible);
        show_scores(&q, index, SCORES_BIASED);
        bool sinks = attention_has_sinks(&s->call);
        if (sinks)
            q.scores[p->total] = attention_sink(&s->call, q.problem);
        query_weigh_keys(p, q.scores, p->total + sinks);
        show_scores(&q, index, SCORES_SOFTMAX);
        /* Padding may hold anything. */
        query_mix_values(&q, visible);
    }
}

static tarn_status *run_attention(step *s) {
    const attention_params *p = s->call.params;
    TRY(attention_update_cache(&s->call));
    if (s->scratch_bytes)
        parallel_for(query_count(p), p->total * 2 * query_width(p), attention_range, s);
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
