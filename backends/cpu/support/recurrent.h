/* The loop over time that the kernels of RNN, GRU and LSTM share. It does the matrix products, and
 * leaves the arithmetic of the gates to the kernel. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_RECURRENT_H
#define TARN_BACKENDS_CPU_SUPPORT_RECURRENT_H

#include "backends/backend.h"
#include "graph/ops/nn/recurrent.h"

/* One step of one sequence. The arrays are of `type`, and hold `hidden` values for each gate. */
typedef struct cell {
    const recurrent_params *params;
    const gate_activation *activations;
    cell_kind kind;
    tarn_dtype type;
    const void *from_input;  /* x W^T */
    const void *from_hidden; /* h R^T */
    const void *input_bias;
    const void *hidden_bias;
    const void *peepholes; /* NULL if there are none */
    void *h;
    void *c; /* LSTM's cell state, or GRU's h after the reset gate */
} cell;

typedef void cell_function(const cell *c);

/* `update` writes the next state. `reset` is called before it for a GRU without
 * linear_before_reset, and writes `c`, from which the last gate of `from_hidden` is then made. */
TARN_MUST_USE tarn_status *recurrent_prepare(prepare_context *context, step *s,
                                             cell_function *reset, cell_function *update);

#endif
