#include "graph/ops/nn/optimizer.h"

#include "backends/backend.h"

#include <math.h>

/* Returns the new element, and updates its states. */
static double update(const call *c, double x, double gradient, double *state) {
    const optimizer_params *p = c->params;
    double rate = tensor_real(&c->in[0], 0), count = tensor_real(&c->in[1], 0);
    double g = p->norm * x + gradient;
    switch (c->op->variant) {
    case ADAGRAD:
        state[0] += g * g;
        return x - rate / (1 + count * p->decay) * g / (sqrt(state[0]) + p->epsilon);
    case MOMENTUM:
        state[0] = p->alpha * state[0] + (count > 0 ? p->beta : 1) * g;
        return x - rate * (p->nesterov ? g + p->alpha * state[0] : state[0]);
    default:
        state[0] = p->alpha * state[0] + (1 - p->alpha) * g;
        state[1] = p->beta * state[1] + (1 - p->beta) * g * g;
        if (count > 0)
            rate *= sqrt(1 - pow(p->beta, count)) / (1 - pow(p->alpha, count));
        return (1 - p->norm_after) * (x - rate * state[0] / (sqrt(state[1]) + p->epsilon));
    }
}

static double broadcast_element(const tensor *t, const shape *to, const int64_t *index) {
    int64_t strides[MAX_RANK], offset = 0;
    tensor_broadcast_strides(t, to, strides);
    for (int a = 0; a < to->rank; a++)
        offset += index[a] * strides[a];
    return tensor_real(t, offset);
}

static tarn_status *update_tensor(const call *c, int which) {
    const optimizer_params *p = c->params;
    const tensor *in = c->in + FIRST_OPTIMIZED + which;
    shape whole = {0};
    for (int k = 0; k < p->states + 2; k++)
        TRY(shape_broadcast(&whole, &in[k * p->tensors].shape, &whole));
    TRY(shape_check(&whole));
    int64_t index[MAX_RANK] = {0};
    for (int64_t i = 0; i < shape_count(&whole); i++, next_index(index, whole.dims, whole.rank)) {
        double values[2 + MOST_STATES] = {0};
        for (int k = 0; k < p->states + 2; k++)
            values[k] = broadcast_element(&in[k * p->tensors], &whole, index);
        /* The new element takes the gradient's place, in front of the states. */
        values[1] = update(c, values[0], values[1], values + 2);
        for (int k = 0; k <= p->states; k++) {
            const tensor *out = &c->out[which + k * p->tensors];
            if (tensor_present(out))
                store_real(out->type, out->data, i, values[1 + k]);
        }
    }
    return NULL;
}

static tarn_status *run_optimizer(step *s) {
    for (int t = 0; t < ((const optimizer_params *)s->call.params)->tensors; t++)
        TRY(update_tensor(&s->call, t));
    return NULL;
}

const kernel portable_optimizer_kernels[] = {
    {"optimizer", .run = run_optimizer},
    {0},
};
