/* MoE and QMoE in float32. Each expert takes all of its tokens at once. */
#include "backends/cpu/simd/blocks/stored.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/routing.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

/* The weights' rows that are widened together, the tokens that repay a product, and their limit. */
enum { STRIP = 64, FEWEST_MULTIPLIED = 5, MOST_TOKENS = 240 };

typedef struct mixer {
    const step *step;
    size_t routes, scores, members, x, hidden, y, mix, widened; /* in scratch */
} mixer;

/* y = x W' + bias, for `tokens` rows. */
typedef struct layer {
    const mixer *mixer;
    int input;
    int64_t expert, tokens;
    const float *x;
    float *y;
} layer;

static void multiply_strips(void *context, int64_t begin, int64_t end, int thread) {
    const layer *l = context;
    const step *s = l->mixer->step;
    const experts_params *p = s->call.params;
    block_weights w = expert_weights(&s->call, l->input);
    const tensor *bias = w.codes + 1;
    int64_t outputs = w.codes->shape.dims[1], depth = w.format.depth;
    float *room =
        (float *)scratch_at(s, l->mixer->widened) + thread * STRIP * max_i64(p->width, p->inner);
    for (int64_t first = begin * STRIP; first < min_i64(end * STRIP, outputs); first += STRIP) {
        int64_t count = min_i64(STRIP, outputs - first), row = l->expert * outputs + first;
        bool few = l->tokens < FEWEST_MULTIPLIED;
        const float *weights = NULL;
        for (int64_t i = 0; i < count; i++) {
            weights = SIMD(stored_row)(&w, row + i, few ? room : room + i * depth);
            for (int64_t t = 0; few && t < l->tokens; t++)
                l->y[t * outputs + first + i] = SIMD(dot_product)(l->x + t * depth, weights, depth);
        }
        if (!few)
            SIMD(native_gemm)
        (&(gemm){l->tokens,
                 count,
                 depth,
                 {TARN_FLOAT32, (float *)l->x, depth, 1},
                 {TARN_FLOAT32, (float *)weights - (count - 1) * depth, 1, depth},
                 {TARN_FLOAT32, l->y + first, outputs, 1}});
        if (tensor_present(bias))
            SIMD(convert)(bias->type, tensor_at(bias, row), TARN_FLOAT32, room, count);
        for (int64_t t = 0; t < l->tokens && tensor_present(bias); t++) {
            float *y = l->y + t * outputs + first;
            FOR_VECTORS(count,
                        vstore_lanes(y + i, vload_lanes(y + i, n) + vload_lanes(room + i, n), n));
        }
    }
}

static void apply_layer(layer l) {
    const tensor *w = &l.mixer->step->call.in[l.input];
    parallel_for(ceil_div(w->shape.dims[1], STRIP), STRIP * w->shape.dims[2] * (l.tokens + 3) / 4,
                 multiply_strips, &l);
}

static void activate(const experts_params *p, float *hidden, int64_t count) {
    static const unary_function functions[] = {[EXPERT_RELU] = UNARY_Relu,
                                               [EXPERT_GELU] = UNARY_GeluTanh,
                                               [EXPERT_SILU] = UNARY_Swish,
                                               [EXPERT_IDENTITY] = UNARY_None};
    if (p->activation != EXPERT_SWIGLU) {
        SIMD(unary_parallel)(&(unary){functions[p->activation], 1}, hidden, hidden, count);
        return;
    }
    for (int64_t at = 0; at < count; at += LANES) {
        int64_t n = min_i64(LANES, count - at);
        vfloat gate = {0}, value = {0};
        for (int64_t i = 0; i < n; i++) {
            gate[i] = hidden[2 * (at + i)];
            value[i] = hidden[2 * (at + i) + 1];
        }
        gate = vmin(vsplat(p->limit), gate);
        vstore_lanes(hidden + at,
                     vgated(gate, p->alpha * gate) * (vclamp(value, -p->limit, p->limit) + p->beta),
                     n);
    }
}

/* `members` are positions in the list of routes. */
static void run_expert(const mixer *m, int64_t expert, const int64_t *members, int64_t count) {
    const step *s = m->step;
    const experts_params *p = s->call.params;
    const tensor *in = s->call.in;
    const route *routes = scratch_at(s, m->routes);
    float *x = scratch_at(s, m->x), *hidden = scratch_at(s, m->hidden), *y = scratch_at(s, m->y);
    for (int64_t t = 0; t < count; t++)
        SIMD(convert)
    (in->type, tensor_at(in, members[t] / p->chosen * p->width), TARN_FLOAT32, x + t * p->width,
     p->width);
    apply_layer((layer){m, EXPERTS_FIRST_LAYER, expert, count, x, hidden});
    activate(p, hidden, count * p->inner);
    apply_layer((layer){m, EXPERTS_SECOND_LAYER, expert, count, hidden, y});
    for (int64_t t = 0; t < count; t++, y += p->width) {
        float *mix = (float *)scratch_at(s, m->mix) + members[t] / p->chosen * p->width;
        vfloat share = vsplat((float)routes[members[t]].share);
        FOR_VECTORS(
            p->width,
            vstore_lanes(mix + i, vfma(vload_lanes(y + i, n), share, vload_lanes(mix + i, n)), n));
    }
}

static tarn_status *run_experts(step *s) {
    mixer *m = s->state;
    const experts_params *p = s->call.params;
    const tensor *y = s->call.out;
    route *routes = scratch_at(s, m->routes);
    int64_t *members = scratch_at(s, m->members), total = p->tokens * p->chosen;
    m->step = s;
    for (int64_t token = 0; token < p->tokens; token++)
        route_token(&s->call, token, scratch_at(s, m->scores), routes + token * p->chosen);
    memset(scratch_at(s, m->mix), 0, (size_t)tensor_count(y) * sizeof(float));
    for (int64_t expert = 0; expert < p->experts; expert++) {
        int64_t count = 0;
        for (int64_t i = 0; i < total; i++) {
            members[count] = i;
            count += routes[i].expert == expert;
        }
        for (int64_t first = 0; first < count; first += MOST_TOKENS)
            run_expert(m, expert, members + first, min_i64(MOST_TOKENS, count - first));
    }
    SIMD(convert)(TARN_FLOAT32, scratch_at(s, m->mix), y->type, y->data, tensor_count(y));
    return NULL;
}

static tarn_status *prepare_experts(prepare_context *context, step *s) {
    const experts_params *p = s->call.params;
    if (s->call.in[0].type == TARN_FLOAT64 || !p->inner)
        return declined();
    mixer *m;
    NEW(context->memory, m, 1);
    s->state = m;
    s->run = run_experts;
    int64_t rows = min_i64(p->tokens * p->chosen, MOST_TOKENS);
    TRY(scratch_reserve(s, p->tokens, p->chosen, sizeof(route), &m->routes));
    TRY(scratch_reserve(s, p->tokens, p->chosen, sizeof(int64_t), &m->members));
    TRY(scratch_reserve(s, 1, p->experts, sizeof(double), &m->scores));
    TRY(scratch_reserve(s, rows, p->width, sizeof(float), &m->x));
    TRY(scratch_reserve(s, rows, 2 * p->inner, sizeof(float), &m->hidden));
    TRY(scratch_reserve(s, rows, p->width, sizeof(float), &m->y));
    TRY(scratch_reserve(s, p->tokens, p->width, sizeof(float), &m->mix));
    return scratch_reserve(s, (int64_t)parallel_threads() * STRIP, max_i64(p->width, p->inner),
                           sizeof(float), &m->widened);
}

const kernel SIMD(experts_kernels)[] = {{"MoE", prepare_experts}, {0}};
