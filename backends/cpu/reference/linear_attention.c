/* LinearAttention, a token at a time. */
#include "graph/ops/nn/linear_attention.h"
#include "backends/backend.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

/* One head of the values, with room for its work. */
typedef struct recurrence {
    const call *call;
    int64_t batch, head;
    double *state; /* key size by value size */
    double *key, *value, *recalled;
} recurrence;

static size_t recurrence_room(const linear_attention_params *p) {
    return (size_t)(p->k.size * p->v.size + p->k.size + 2 * p->v.size);
}

static void load_or_zero(const tensor *t, int64_t offset, double *to, int64_t count) {
    if (tensor_present(t))
        load_reals(tensor_strip(t, offset, 1), to, count);
    else
        memset(to, 0, (size_t)count * sizeof *to);
}

/* recalled = scale * key' state */
static void recall(const recurrence *r, double scale) {
    const linear_attention_params *p = r->call->params;
    memset(r->recalled, 0, (size_t)p->v.size * sizeof(double));
    for (int64_t i = 0; i < p->k.size; i++) {
        double weight = scale * r->key[i];
        for (int64_t j = 0; j < p->v.size; j++)
            r->recalled[j] += weight * r->state[i * p->v.size + j];
    }
}

static void update_state(const recurrence *r, int64_t token) {
    const linear_attention_params *p = r->call->params;
    const tensor *in = r->call->in;
    int64_t rows = p->k.size, columns = p->v.size;
    for (int64_t i = 0; i < rows && tensor_present(&in[LINEAR_DECAY]); i++) {
        int64_t at = head_offset(&p->decay, r->batch, r->head, token) + i % p->decay.size;
        double gate = exp(tensor_real(&in[LINEAR_DECAY], at));
        for (int64_t j = 0; j < columns; j++)
            r->state[i * columns + j] *= gate;
    }
    int64_t key_head = r->head / (p->v.count / p->k.count);
    load_reals(tensor_strip(&in[1], head_offset(&p->k, r->batch, key_head, token), 1), r->key,
               rows);
    load_reals(tensor_strip(&in[2], head_offset(&p->v, r->batch, r->head, token), 1), r->value,
               columns);
    if (tensor_present(&in[LINEAR_BETA])) {
        double beta = tensor_real(&in[LINEAR_BETA],
                                  head_offset(&p->beta, r->batch, r->head % p->beta.count, token));
        recall(r, 1);
        for (int64_t j = 0; j < columns; j++)
            r->value[j] = beta * (r->value[j] - r->recalled[j]);
    }
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j++)
            r->state[i * columns + j] += r->key[i] * r->value[j];
    }
}

static void answer_queries(const recurrence *r, int64_t token) {
    const linear_attention_params *p = r->call->params;
    int64_t group = p->y.count / p->v.count, repeats = p->y.count / p->q.count;
    for (int64_t head = r->head * group; head < (r->head + 1) * group; head++) {
        load_reals(
            tensor_strip(r->call->in, head_offset(&p->q, r->batch, head / repeats, token), 1),
            r->key, p->q.size);
        recall(r, p->scale);
        store_reals(tensor_strip(r->call->out, head_offset(&p->y, r->batch, head, token), 1),
                    r->recalled, p->y.size);
    }
}

static void write_state(const recurrence *r, int output, int64_t index) {
    const linear_attention_params *p = r->call->params;
    const tensor *out = call_output(r->call, output);
    int64_t size = p->k.size * p->v.size;
    if (tensor_present(out))
        store_reals(tensor_strip(out, index * size, 1), r->state, size);
}

static void linear_attention_range(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const call *c = &s->call;
    const linear_attention_params *p = c->params;
    int64_t size = p->k.size * p->v.size;
    for (int64_t head = begin; head < end; head++) {
        recurrence r = {c, head / p->v.count, head % p->v.count,
                        (double *)s->scratch + (size_t)thread * recurrence_room(p)};
        r.key = r.state + size;
        r.value = r.key + p->k.size;
        r.recalled = r.value + p->v.size;
        load_or_zero(&c->in[PAST_STATE_INPUT], head * size, r.state, size);
        for (int64_t token = 0; token < p->k.length; token++) {
            update_state(&r, token);
            answer_queries(&r, token);
            write_state(&r, EVERY_STATE_OUTPUT,
                        (r.batch * p->v.length + token) * p->v.count + r.head);
        }
        write_state(&r, PRESENT_STATE_OUTPUT, head);
    }
}

static tarn_status *run_linear_attention(step *s) {
    const linear_attention_params *p = s->call.params;
    int64_t cost = min_i64(p->k.length, 1 << 20) * (int64_t)recurrence_room(p);
    parallel_for(p->v.batch * p->v.count, cost, linear_attention_range, s);
    return NULL;
}

static tarn_status *prepare_linear_attention(prepare_context *context, step *s) {
    (void)context;
    s->scratch_bytes =
        (size_t)parallel_threads() * recurrence_room(s->call.params) * sizeof(double);
    s->run = run_linear_attention;
    return NULL;
}

const kernel reference_linear_attention_kernels[] = {
    {"LinearAttention", prepare_linear_attention},
    {0},
};
