/* Engine "random". */
#include "graph/ops/math/random.h"

#include "backends/backend.h"
#include "backends/cpu/support/random.h"

#include <math.h>

static generator generator_for(const step *s, int draws_each) {
    const random_params *p = s->call.params;
    return generator_take(p->stream, draws_each * tensor_count(&s->call.out[0]));
}

static tarn_status *run_uniform(step *s) {
    const random_params *p = s->call.params;
    const tensor *out = &s->call.out[0];
    generator g = generator_for(s, 1);
    double high = p->offset + p->scale;
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        store_real(out->type, out->data, i, p->offset + p->scale * random_uniform(&g));
        /* Rounding to a narrow type can reach the open end, which then stands for the other. */
        if (p->scale > 0 && tensor_real(out, i) >= high)
            store_real(out->type, out->data, i, p->offset);
    }
    return NULL;
}

static tarn_status *run_normal(step *s) {
    const random_params *p = s->call.params;
    const tensor *out = &s->call.out[0];
    generator g = generator_for(s, DRAWS_PER_NORMAL);
    for (int64_t i = 0, count = tensor_count(out); i < count; i++)
        store_real(out->type, out->data, i, p->offset + p->scale * random_normal(&g));
    return NULL;
}

static tarn_status *run_bernoulli(step *s) {
    const tensor *out = &s->call.out[0];
    generator g = generator_for(s, 1);
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        double chance = tensor_real(&s->call.in[0], i);
        if (!(chance >= 0 && chance <= 1))
            return fail(TARN_INVALID_ARGUMENT, "a probability is %g; expected 0 to 1", chance);
        store_integer(out->type, out->data, i, random_uniform(&g) < chance);
    }
    return NULL;
}

/* Turns log-probabilities into running totals of weights, and returns the last. */
static double accumulate_weights(double *x, int64_t count) {
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, x[i]);
    for (int64_t i = 0; i < count; i++)
        x[i] = total += exp(x[i] - largest);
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
        for (int64_t i = 0; i < samples; i++)
            store_integer(out->type, out->data, row * samples + i,
                          first_above(s->scratch, classes, total * random_uniform(&g)));
    }
    return NULL;
}

static tarn_status *prepare_random(prepare_context *context, step *s) {
    static tarn_status *(*const runs[])(step *) = {
        [RANDOM_UNIFORM] = run_uniform,
        [RANDOM_NORMAL] = run_normal,
        [RANDOM_BERNOULLI] = run_bernoulli,
        [RANDOM_MULTINOMIAL] = run_multinomial,
    };
    (void)context;
    s->run = runs[s->call.op->variant];
    if (s->run == run_multinomial)
        s->scratch_bytes = (size_t)s->call.in[0].shape.dims[1] * sizeof(double);
    return NULL;
}

const kernel portable_random_kernels[] = {
    {"random", prepare_random},
    {0},
};
