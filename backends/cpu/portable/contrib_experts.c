/* MoE and QMoE. */
#include "backends/backend.h"
#include "backends/cpu/support/contrib_blocks.h"
#include "base/parallel.h"
#include "graph/ops/contrib/experts.h"

#include <math.h>
#include <string.h>

/* One expert's layer on one token: y = W x + bias. */
typedef struct layer {
    const tensor *weights;
    int64_t expert;
    const double *x;
    double *y;
    const block_format *format;
    float *widened; /* a row for each thread */
} layer;

static void multiply_packed_rows(void *context, int64_t begin, int64_t end, int thread) {
    const layer *l = context;
    const tensor *bias = l->weights + 1, *zeros = l->weights + EXPERTS_ZEROS;
    int64_t rows = l->weights->shape.dims[1], columns = l->format->depth;
    block_weights packed = {*l->format, l->weights,   l->weights + EXPERTS_SCALES,
                            zeros,      &(tensor){0}, zeros->shape.rank == 2 ? rows : 0};
    float *w = l->widened + thread * columns;
    for (int64_t r = begin; r < end; r++) {
        int64_t row = l->expert * rows + r;
        double sum = tensor_present(bias) ? tensor_real(bias, row) : 0;
        widen_block_row(&packed, row, w, 1);
        for (int64_t i = 0; i < columns; i++)
            sum += w[i] * l->x[i];
        l->y[r] = sum;
    }
}

static void multiply_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const layer *l = context;
    const tensor *bias = l->weights + 1;
    int64_t rows = l->weights->shape.dims[1], columns = l->weights->shape.dims[2];
    double w[NUMBER_BLOCK];
    for (int64_t r = begin; r < end; r++) {
        int64_t row = l->expert * rows + r;
        double sum = tensor_present(bias) ? tensor_real(bias, row) : 0;
        for (int64_t first = 0; first < columns; first += NUMBER_BLOCK) {
            int64_t count = min_i64(NUMBER_BLOCK, columns - first);
            load_reals(tensor_strip(l->weights, row * columns + first, 1), w, count);
            for (int64_t i = 0; i < count; i++)
                sum += w[i] * l->x[first + i];
        }
        l->y[r] = sum;
    }
}

static void apply_layer(layer l) {
    parallel_for(l.weights->shape.dims[1], l.weights->shape.dims[2],
                 l.format->bits ? multiply_packed_rows : multiply_rows, &l);
}

static double activate(const experts_params *p, const double *hidden, int64_t i) {
    double x = hidden[p->activation == EXPERT_SWIGLU ? 2 * i : i];
    switch (p->activation) {
    case EXPERT_RELU:
        return x < 0 ? 0 : x;
    case EXPERT_GELU:
        return x * (1 + tanh(0.79788456080286536 * (x + 0.044715 * x * x * x))) / 2;
    case EXPERT_SILU:
        return x / (1 + exp(-x));
    case EXPERT_SWIGLU:
        x = x > p->limit ? p->limit : x;
        return x / (1 + exp(-p->alpha * x)) *
               (UNARY_CLAMP(hidden[2 * i + 1], -p->limit, p->limit) + p->beta);
    default:
        return x;
    }
}

/* Turns scores into exponentials, and gives their sum. */
static double exponentiate(double *scores, int64_t count) {
    double highest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        highest = fmax(highest, scores[i]);
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - highest);
    return sum;
}

/* Among equals the last, as in ONNX Runtime. Those already taken are negative. */
static int64_t best_expert(const double *shares, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        best = shares[i] >= shares[best] ? i : best;
    return best;
}

static void run_token(const step *s, int64_t token) {
    const call *c = &s->call;
    const experts_params *p = c->params;
    double *x = s->scratch, *y = x + p->width, *mix = y + p->width, *shares = mix + p->width;
    double *hidden = shares + p->experts;
    float *widened = (float *)(hidden + 2 * p->inner);
    const tensor *given = call_input(c, EXPERTS_SHARES);
    load_reals(tensor_strip(c->in, token * p->width, 1), x, p->width);
    load_reals(tensor_strip(&c->in[EXPERTS_SCORES], token * p->experts, 1), shares, p->experts);
    memset(mix, 0, (size_t)p->width * sizeof(double));
    double all = exponentiate(shares, p->experts), taken = 0;
    for (int64_t k = 0; k < p->chosen; k++) {
        int64_t expert = best_expert(shares, p->experts);
        apply_layer((layer){&c->in[EXPERTS_FIRST_LAYER], expert, x, hidden, p->formats, widened});
        for (int64_t i = 0; i < p->inner; i++)
            hidden[i] = activate(p, hidden, i);
        apply_layer(
            (layer){&c->in[EXPERTS_SECOND_LAYER], expert, hidden, y, p->formats + 1, widened});
        if (tensor_present(given))
            shares[expert] = tensor_real(given, token * p->experts + expert);
        for (int64_t i = 0; i < p->width; i++)
            mix[i] += shares[expert] * y[i];
        taken += shares[expert];
        shares[expert] = -1;
    }
    double total = p->normalised && !isnan(all) ? taken : all;
    if (tensor_present(given))
        total = p->normalised && taken != 0 ? taken : 1;
    for (int64_t i = 0; i < p->width; i++)
        mix[i] /= total;
    store_reals(tensor_strip(c->out, token * p->width, 1), mix, p->width);
}

static tarn_status *run_experts(step *s) {
    for (int64_t token = 0; token < ((const experts_params *)s->call.params)->tokens; token++)
        run_token(s, token);
    return NULL;
}

static tarn_status *prepare_experts(prepare_context *context, step *s) {
    (void)context;
    const experts_params *p = s->call.params;
    s->scratch_bytes = (size_t)(3 * p->width + p->experts + 2 * p->inner) * sizeof(double);
    s->scratch_bytes += (size_t)(parallel_threads() * max_i64(p->width, p->inner)) * sizeof(float);
    s->unaligned_inputs = INPUT(EXPERTS_FIRST_LAYER) | INPUT(EXPERTS_SECOND_LAYER);
    s->run = run_experts;
    return NULL;
}

const kernel portable_contrib_experts_kernels[] = {{"MoE", prepare_experts}, {0}};
