/* The gates of float32 RNN, GRU and LSTM with their usual activations. */
#include "backends/cpu/support/recurrent.h"

#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"

#include <math.h>

/* Up to a vector of a cell's hidden units. */
typedef struct units {
    const cell *cell;
    int64_t first;
    int64_t count;
} units;

INLINE vfloat get(units u, const void *array, int gate) {
    return vload_lanes((const float *)array + gate * u.cell->params->hidden + u.first, u.count);
}

INLINE void put(units u, void *array, vfloat v) {
    vstore_lanes((float *)array + u.first, v, u.count);
}

INLINE vfloat input_part(units u, int gate) {
    return get(u, u.cell->from_input, gate) + get(u, u.cell->input_bias, gate);
}

INLINE vfloat hidden_part(units u, int gate) {
    return get(u, u.cell->from_hidden, gate) + get(u, u.cell->hidden_bias, gate);
}

INLINE vfloat sigmoid_gate(const units *u, int gate) {
    return vgated(vsplat(1), input_part(*u, gate) + hidden_part(*u, gate));
}

static void reset_gru(const cell *c) {
    for (int64_t i = 0; i < c->params->hidden; i += LANES) {
        units u = {c, i, min_i64(LANES, c->params->hidden - i)};
        put(u, c->c, sigmoid_gate(&u, 1) * get(u, c->h, 0));
    }
}

INLINE void update_units(units u) {
    const cell *c = u.cell;
    int last = c->params->gates - 1;
    vfloat recurrent = hidden_part(u, last);
    if (c->params->linear_before_reset)
        recurrent *= sigmoid_gate(&u, 1);
    vfloat next = vtanh(input_part(u, last) + recurrent);
    if (c->kind == CELL_GRU) {
        next = vfma(sigmoid_gate(&u, 0), get(u, c->h, 0) - next, next);
    } else if (c->kind == CELL_LSTM) {
        vfloat state = vfma(sigmoid_gate(&u, 2), get(u, c->c, 0), sigmoid_gate(&u, 0) * next);
        put(u, c->c, state);
        next = sigmoid_gate(&u, 1) * vtanh(state);
    }
    put(u, c->h, next);
}

static void update_cell(const cell *c) {
    FOR_VECTORS(c->params->hidden, update_units((units){c, i, n}));
}

static tarn_status *prepare_recurrent(prepare_context *context, step *s) {
    const recurrent_params *p = s->call.params;
    int kind = s->call.op->variant;
    if (s->call.in[0].type != TARN_FLOAT32 || isfinite(p->clip) || p->input_forget ||
        (kind == CELL_LSTM && tensor_present(&s->call.in[RECURRENT_PEEPHOLES])))
        return declined();
    for (int way = 0; way < p->directions; way++) {
        for (int i = 0; i <= kind; i++) {
            if (p->activations[way][i].function !=
                (i || kind == CELL_RNN ? GATE_TANH : GATE_SIGMOID))
                return declined();
        }
    }
    return recurrent_prepare(context, s, reset_gru, update_cell);
}

const kernel SIMD(recurrent_kernels)[] = {{"recurrent", prepare_recurrent}, {0}};
