/* float32 LinearAttention. The columns of a state do not affect each other, so a strip of them
 * stays in cache while it takes every token. */
#include "backends/backend.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/linear_attention.h"

enum { VECTORS = 4, STRIP = VECTORS * LANES };

#define EACH UNROLLED for (int v = 0; v < VECTORS; v++)

typedef struct recurrence {
    const call *call;
    int64_t batch, head, first, width;
    float *state; /* key size by STRIP */
} recurrence;

static const float *head_of(const recurrence *r, int input, const heads *h, int64_t head,
                            int64_t token) {
    return (const float *)r->call->in[input].data + head_offset(h, r->batch, head, token);
}

INLINE void copy_strip(float *to, const float *from, int64_t width) {
    if (width == STRIP)
        EACH vstore(to + v * LANES, vload(from + v * LANES));
    else
        memcpy(to, from, (size_t)width * sizeof *to);
}

/* Scales each row by its gate, adds key * value to it, and gives probe' state. Both are optional.
 */
INLINE void sweep(const recurrence *r, const float *gates, const float *key, const float *value,
                  const float *probe, float *recalled) {
    int64_t rows = ((const linear_attention_params *)r->call->params)->k.size;
    vfloat sums[VECTORS] = {0}, values[VECTORS] = {0};
    if (key)
        EACH values[v] = vload(value + v * LANES);
    float *row = r->state;
    for (int64_t i = 0; i < rows; i++, row += STRIP) {
        vfloat gate = vsplat(gates ? gates[i] : 1), weight = vsplat(key ? key[i] : 0),
               asked = vsplat(probe[i]);
        EACH {
            vfloat held = gates ? vload(row + v * LANES) * gate : vload(row + v * LANES);
            if (key)
                vstore(row + v * LANES, held = vfma(weight, values[v], held));
            sums[v] = vfma(asked, held, sums[v]);
        }
    }
    EACH vstore(recalled + v * LANES, sums[v]);
}

__attribute__((nonnull)) static void take_token(const recurrence *r, int64_t token, float *gates,
                                                const float *key) {
    const linear_attention_params *p = r->call->params;
    const tensor *in = r->call->in;
    if (tensor_present(&in[LINEAR_DECAY])) {
        SIMD(unary_span)
        (&(unary){UNARY_Exp}, head_of(r, LINEAR_DECAY, &p->decay, r->head, token), gates,
         p->decay.size);
        for (int64_t i = p->decay.size; i < p->k.size; i++)
            gates[i] = gates[0];
    }
    float value[STRIP] = {0}, recalled[STRIP];
    copy_strip(value, head_of(r, 2, &p->v, r->head, token) + r->first, r->width);
    if (tensor_present(&in[LINEAR_BETA])) {
        float beta = *head_of(r, LINEAR_BETA, &p->beta, r->head % p->beta.count, token);
        sweep(r, gates, NULL, NULL, key, recalled);
        EACH vstore(value + v * LANES,
                    beta * (vload(value + v * LANES) - vload(recalled + v * LANES)));
    }
    int64_t group = p->y.count / p->v.count, repeats = p->y.count / p->q.count;
    for (int64_t i = 0, head = r->head * group; i < group; i++, head++) {
        const float *query = head_of(r, 0, &p->q, head / repeats, token);
        if (i == 0)
            sweep(r, gates, key, value, query, recalled);
        else
            sweep(r, NULL, NULL, NULL, query, recalled);
        EACH vstore(recalled + v * LANES, vload(recalled + v * LANES) * (float)p->scale);
        copy_strip((float *)r->call->out->data + head_offset(&p->y, r->batch, head, token) +
                       r->first,
                   recalled, r->width);
    }
}

static void write_state(const recurrence *r, int output, int64_t index) {
    const linear_attention_params *p = r->call->params;
    const tensor *out = call_output(r->call, output);
    for (int64_t i = 0; tensor_present(out) && i < p->k.size; i++)
        copy_strip((float *)out->data + (index * p->k.size + i) * p->v.size + r->first,
                   r->state + i * STRIP, r->width);
}

static int64_t thread_floats(const linear_attention_params *p) {
    return p->k.size * STRIP + round_up(p->k.size, 16);
}

/* An item is a strip of one head of the values. */
static void run_strips(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const linear_attention_params *p = s->call.params;
    const tensor *past = &s->call.in[PAST_STATE_INPUT];
    int64_t strips = ceil_div(p->v.size, STRIP);
    float *state = (float *)s->scratch + thread * thread_floats(p),
          *gates = state + p->k.size * STRIP;
    for (int64_t i = 0; i < p->k.size; i++)
        gates[i] = 1;
    for (int64_t item = begin; item < end; item++) {
        int64_t head = item / strips, first = item % strips * STRIP;
        recurrence r = {&s->call,
                        head / p->v.count,
                        head % p->v.count,
                        first,
                        min_i64(STRIP, p->v.size - first),
                        state};
        if (!tensor_present(past) || r.width < STRIP)
            memset(state, 0, (size_t)p->k.size * STRIP * sizeof *state);
        for (int64_t i = 0; tensor_present(past) && i < p->k.size; i++)
            copy_strip(state + i * STRIP,
                       (const float *)past->data + (head * p->k.size + i) * p->v.size + first,
                       r.width);
        for (int64_t token = 0; token < p->k.length; token++) {
            take_token(&r, token, gates,
                       head_of(&r, 1, &p->k, r.head / (p->v.count / p->k.count), token));
            write_state(&r, EVERY_STATE_OUTPUT,
                        (r.batch * p->v.length + token) * p->v.count + r.head);
        }
        write_state(&r, PRESENT_STATE_OUTPUT, head);
    }
}

static tarn_status *run_linear_attention(step *s) {
    const linear_attention_params *p = s->call.params;
    parallel_for(p->v.batch * p->v.count * ceil_div(p->v.size, STRIP),
                 (min_i64(p->k.length, 1 << 20) + 1) * p->k.size * STRIP, run_strips, s);
    return NULL;
}

static tarn_status *prepare_linear_attention(prepare_context *context, step *s) {
    (void)context;
    for (int i = 0; i < s->call.inputs; i++) {
        const tensor *t = &s->call.in[i];
        if (tensor_present(t) && (t->type != TARN_FLOAT32 || !tensor_count(t)))
            return declined();
    }
    size_t at_start;
    s->run = run_linear_attention;
    return scratch_reserve(s, parallel_threads(), thread_floats(s->call.params), sizeof(float),
                           &at_start);
}

const kernel SIMD(linear_attention_kernels)[] = {{"LinearAttention", prepare_linear_attention},
                                                 {0}};
