/* Engine "random". */
#include "graph/ops/math/random.h"

#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/support/random.h"
#include "base/parallel.h"

#include <math.h>

typedef struct drawing {
    const call *call;
    generator start;
    atomic_bool has_bad_chance;
} drawing;

enum { DRAWS_PER_NORMAL = 2 };

static generator generator_for(const step *s, int draws_each) {
    const random_params *p = s->call.params;
    return generator_take(p->stream, draws_each * tensor_count(&s->call.out[0]));
}

static void apply(unary_function function, double *x, int64_t count) {
    const unary u = {function};
    SIMD(unary_loop)(&u, TARN_FLOAT64)(&(operands){x, x, .function = &u}, count);
}

static void store_block(const drawing *d, int64_t at, const double *x, int64_t count) {
    SIMD(convert)(TARN_FLOAT64, x, d->call->out->type, tensor_at(d->call->out, at), count);
}

static void draw_uniform(drawing *d, int64_t at, int64_t count) {
    const random_params *p = d->call->params;
    const tensor *out = d->call->out;
    generator g = generator_after(d->start, at);
    double x[NUMBER_BLOCK], offset = p->offset, scale = p->scale, high = offset + scale;
    random_uniforms(&g, x, count);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        x[i] = offset + scale * x[i];
    store_block(d, at, x, count);
    /* Rounding to a narrow type can reach the open end, which then stands for the other. */
    SIMD(convert)(out->type, tensor_at(out, at), TARN_FLOAT64, x, count);
    for (int64_t i = 0; i < count && scale > 0; i++) {
        if (x[i] >= high)
            store_real(out->type, out->data, at + i, offset);
    }
}

/* By the Box-Muller transform. */
static void draw_normal(drawing *d, int64_t at, int64_t count) {
    const random_params *p = d->call->params;
    generator g = generator_after(d->start, DRAWS_PER_NORMAL * at);
    double pairs[DRAWS_PER_NORMAL * NUMBER_BLOCK], logs[NUMBER_BLOCK], x[NUMBER_BLOCK];
    random_uniforms(&g, pairs, DRAWS_PER_NORMAL * count);
    for (int64_t i = 0; i < count; i++) {
        logs[i] = 1 - pairs[2 * i];
        x[i] = 2 * M_PI * pairs[2 * i + 1];
    }
    apply(UNARY_Log, logs, count);
    apply(UNARY_Cos, x, count);
    double offset = p->offset, scale = p->scale;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        x[i] = offset + scale * (sqrt(-2 * logs[i]) * x[i]);
    store_block(d, at, x, count);
}

static bool is_chance(double x) {
    return (x >= 0) & (x <= 1);
}

static void draw_bernoulli(drawing *d, int64_t at, int64_t count) {
    generator g = generator_after(d->start, at);
    double x[NUMBER_BLOCK], chances[NUMBER_BLOCK];
    int64_t sound = 0;
    random_uniforms(&g, x, count);
    load_reals(tensor_strip(d->call->in, at, 1), chances, count);
#pragma omp simd reduction(+ : sound)
    for (int64_t i = 0; i < count; i++) {
        sound += is_chance(chances[i]);
        x[i] = x[i] < chances[i] ? 1 : 0;
    }
    if (sound < count)
        atomic_store(&d->has_bad_chance, true);
    store_block(d, at, x, count);
}

static void draw_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    drawing *d = context;
    int kind = d->call->op->variant;
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK)
        (kind == RANDOM_UNIFORM  ? draw_uniform
         : kind == RANDOM_NORMAL ? draw_normal
                                 : draw_bernoulli)(d, at, min_i64(NUMBER_BLOCK, end - at));
}

static tarn_status *run_draws(step *s) {
    int draws = s->call.op->variant == RANDOM_NORMAL ? DRAWS_PER_NORMAL : 1;
    drawing d = {&s->call, generator_for(s, draws)};
    parallel_for(tensor_count(s->call.out), 8 * draws * draws, draw_range, &d);
    for (int64_t i = 0; atomic_load(&d.has_bad_chance); i++) {
        if (!is_chance(tensor_real(s->call.in, i)))
            return fail(TARN_INVALID_ARGUMENT, "a probability is %g; expected 0 to 1",
                        tensor_real(s->call.in, i));
    }
    return NULL;
}

/* Turns log-probabilities into running totals of weights, and returns the last. */
static double accumulate_weights(double *x, int64_t count) {
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++)
        largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = 0; i < count; i++)
        x[i] -= largest;
    apply(UNARY_Exp, x, count);
    for (int64_t i = 0; i < count; i++)
        x[i] = total += x[i];
    return total;
}

static int64_t first_above(const double *totals, int64_t count, double x) {
    int64_t low = 0, high = count - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (totals[middle] > x)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static tarn_status *run_multinomial(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int64_t classes = in->shape.dims[1], samples = out->shape.dims[1];
    generator g = generator_for(s, 1);
    for (int64_t row = 0; row < in->shape.dims[0]; row++) {
        load_reals(tensor_strip(in, row * classes, 1), s->scratch, classes);
        double total = accumulate_weights(s->scratch, classes);
        if (isnan(total))
            return fail(TARN_INVALID_ARGUMENT,
                        "row %" PRId64 " of the input holds NaN or inf, or nothing but -inf", row);
        for (int64_t i = 0; i < samples; i++) {
            double share;
            random_uniforms(&g, &share, 1);
            store_integer(out->type, out->data, row * samples + i,
                          first_above(s->scratch, classes, total * share));
        }
    }
    return NULL;
}

static tarn_status *prepare_random(prepare_context *context, step *s) {
    (void)context;
    s->run = s->call.op->variant == RANDOM_MULTINOMIAL ? run_multinomial : run_draws;
    if (s->run == run_multinomial)
        s->scratch_bytes = (size_t)s->call.in[0].shape.dims[1] * sizeof(double);
    return NULL;
}

const kernel SIMD(random_kernels)[] = {
    {"random", prepare_random},
    {0},
};
