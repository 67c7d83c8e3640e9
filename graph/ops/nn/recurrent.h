/* RNN, GRU and LSTM. */
#ifndef TARN_GRAPH_OPS_NN_RECURRENT_H
#define TARN_GRAPH_OPS_NN_RECURRENT_H

#include "graph/op.h"

/* The operator's variant. */
typedef enum cell_kind { CELL_RNN, CELL_GRU, CELL_LSTM } cell_kind;

enum recurrent_input {
    RECURRENT_W = 1,
    RECURRENT_R,
    RECURRENT_BIAS,
    RECURRENT_LENGTHS,
    RECURRENT_INITIAL_H,
    RECURRENT_INITIAL_C,
    RECURRENT_PEEPHOLES,
    /* DynamicQuantizeLSTM's W and R are bytes, and transposed. Each has a scale and a zero point,
     * for each direction or each gate of one. What they multiply is first rounded to bytes, as
     * DynamicQuantizeLinear does. */
    RECURRENT_W_SCALE,
    RECURRENT_W_ZERO,
    RECURRENT_R_SCALE,
    RECURRENT_R_ZERO,
};

typedef enum gate_function {
    GATE_RELU,
    GATE_TANH,
    GATE_SIGMOID,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
} gate_function;

typedef struct gate_activation {
    gate_function function;
    float alpha;
    float beta;
} gate_activation;

typedef enum recurrent_direction { RUN_FORWARD, RUN_REVERSE, RUN_BOTH_WAYS } recurrent_direction;

typedef struct recurrent_params {
    recurrent_direction direction;
    gate_activation activations[2][3]; /* f, g and h for each direction */
    float clip;                        /* infinite for none */
    bool batch_first;
    bool linear_before_reset;
    bool input_forget;
    int gates;
    int directions;
    int64_t hidden;
    /* Set by `infer`. */
    int64_t steps;
    int64_t batch;
} recurrent_params;

static inline bool has_byte_weights(const call *c) {
    return c->op->max_inputs > RECURRENT_W_SCALE;
}

/* Of input RECURRENT_W or RECURRENT_R. Its zero point follows. */
static inline const tensor *recurrent_scale(const call *c, int input) {
    return &c->in[RECURRENT_W_SCALE + 2 * (input - RECURRENT_W)];
}

#endif
