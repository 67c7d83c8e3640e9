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

#endif
