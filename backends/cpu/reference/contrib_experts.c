/* MoE and QMoE. */
#include "backends/backend.h"
#include "backends/cpu/support/routing.h"

#include <math.h>
#include <string.h>

/* One expert's layer on one token: y = W x + bias. `room` holds a row of packed weights. */
static void apply_layer(const call *c, int input, int64_t expert, const double *x, double *y,
                        float *room) {
    block_weights w = expert_weights(c, input);
    const tensor *bias = w.codes + 1;
    int64_t rows = w.codes->shape.dims[1], depth = w.format.depth;
    for (int64_t row = expert * rows; row < (expert + 1) * rows; row++, y++) {
        *y = tensor_present(bias) ? tensor_real(bias, row) : 0;
        if (w.format.bits)
            widen_block_row(&w, row, room, 1);
        for (int64_t i = 0; i < depth; i++)
            *y += x[i] * (w.format.bits ? room[i] : tensor_real(w.codes, row * depth + i));
    }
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

static void run_token(const step *s, int64_t token) {
    const call *c = &s->call;
    const experts_params *p = c->params;
    double *x = s->scratch, *y = x + p->width, *mix = y + p->width, *shares = mix + p->width;
    double *hidden = shares + p->experts;
    route *routes = (route *)(hidden + 2 * p->inner);
    float *widened = (float *)(routes + p->chosen);
    load_reals(tensor_strip(c->in, token * p->width, 1), x, p->width);
    route_token(c, token, shares, routes);
    memset(mix, 0, (size_t)p->width * sizeof(double));
    for (const route *r = routes; r < routes + p->chosen; r++) {
        apply_layer(c, EXPERTS_FIRST_LAYER, r->expert, x, hidden, widened);
        for (int64_t i = 0; i < p->inner; i++)
            hidden[i] = activate(p, hidden, i);
        apply_layer(c, EXPERTS_SECOND_LAYER, r->expert, hidden, y, widened);
        for (int64_t i = 0; i < p->width; i++)
            mix[i] += r->share * y[i];
    }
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
    s->scratch_bytes +=
        (size_t)p->chosen * sizeof(route) + (size_t)max_i64(p->width, p->inner) * sizeof(float);
    s->unaligned_inputs = INPUT(EXPERTS_FIRST_LAYER) | INPUT(EXPERTS_SECOND_LAYER);
    s->run = run_experts;
    return NULL;
}

const kernel reference_contrib_experts_kernels[] = {{"MoE", prepare_experts}, {0}};
