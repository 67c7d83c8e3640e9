/* The gates of RNN, GRU and LSTM, with every option. */
#include "backends/cpu/support/recurrent.h"

#include <math.h>

static double activate(const gate_activation *a, double x) {
    switch (a->function) {
    case GATE_RELU:
        return x < 0 ? 0 : x;
    case GATE_TANH:
        return tanh(x);
    case GATE_SIGMOID:
        return 1 / (1 + exp(-x));
    case GATE_AFFINE:
        return a->alpha * x + a->beta;
    case GATE_LEAKY_RELU:
        return x < 0 ? a->alpha * x : x;
    case GATE_THRESHOLDED_RELU:
        return x < a->alpha ? 0 : x;
    case GATE_SCALED_TANH:
        return a->alpha * tanh(a->beta * x);
    case GATE_HARD_SIGMOID:
        x = a->alpha * x + a->beta;
        return x < 0 ? 0 : x > 1 ? 1 : x;
    case GATE_ELU:
        return x < 0 ? a->alpha * expm1(x) : x;
    case GATE_SOFTSIGN:
        return x / (1 + fabs(x));
    default:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    }
}

static double clipped(const cell *c, int activation, double x) {
    double limit = c->params->clip;
    return activate(&c->activations[activation], x < -limit ? -limit : x > limit ? limit : x);
}

static double value(const cell *c, const void *array, int gate, int64_t i) {
    return array ? load_real(c->type, array, gate * c->params->hidden + i) : 0;
}

static double input_part(const cell *c, int gate, int64_t i) {
    return value(c, c->from_input, gate, i) + value(c, c->input_bias, gate, i);
}

static double hidden_part(const cell *c, int gate, int64_t i) {
    return value(c, c->from_hidden, gate, i) + value(c, c->hidden_bias, gate, i);
}

static double gate_sum(const cell *c, int gate, int64_t i) {
    return input_part(c, gate, i) + hidden_part(c, gate, i);
}

static double gru_next(const cell *c, int64_t i) {
    double keep = clipped(c, 0, gate_sum(c, 0, i));
    double reset = c->params->linear_before_reset ? clipped(c, 0, gate_sum(c, 1, i)) : 1;
    double fresh = clipped(c, 1, input_part(c, 2, i) + reset * hidden_part(c, 2, i));
    return (1 - keep) * fresh + keep * value(c, c->h, 0, i);
}

/* ONNX's order of gates is input, output, forget, cell. */
static double lstm_next(const cell *c, int64_t i) {
    double state = value(c, c->c, 0, i);
    double input = clipped(c, 0, gate_sum(c, 0, i) + value(c, c->peepholes, 0, i) * state);
    double forget = c->params->input_forget
                        ? 1 - input
                        : clipped(c, 0, gate_sum(c, 2, i) + value(c, c->peepholes, 2, i) * state);
    state = forget * state + input * clipped(c, 1, gate_sum(c, 3, i));
    store_real(c->type, c->c, i, state);
    return clipped(c, 0, gate_sum(c, 1, i) + value(c, c->peepholes, 1, i) * state) *
           activate(&c->activations[2], state);
}

static void reset_gru(const cell *c) {
    for (int64_t i = 0; i < c->params->hidden; i++)
        store_real(c->type, c->c, i, clipped(c, 0, gate_sum(c, 1, i)) * value(c, c->h, 0, i));
}

static void update_cell(const cell *c) {
    for (int64_t i = 0; i < c->params->hidden; i++) {
        double next = c->kind == CELL_LSTM  ? lstm_next(c, i)
                      : c->kind == CELL_GRU ? gru_next(c, i)
                                            : clipped(c, 0, gate_sum(c, 0, i));
        store_real(c->type, c->h, i, next);
    }
}

static tarn_status *prepare_recurrent(prepare_context *context, step *s) {
    return recurrent_prepare(context, s, reset_gru, update_cell);
}

const kernel reference_recurrent_kernels[] = {{"recurrent", prepare_recurrent}, {0}};
