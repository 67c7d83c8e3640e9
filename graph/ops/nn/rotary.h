/* RotaryEmbedding: turns pairs of each head's elements by angles that depend on the position. */
#ifndef TARN_GRAPH_OPS_NN_ROTARY_H
#define TARN_GRAPH_OPS_NN_ROTARY_H

#include "graph/ops/nn/heads.h"

enum { ROTARY_COS = 1, ROTARY_SIN, ROTARY_POSITIONS };

typedef struct rotary_params {
    bool interleaved;           /* a pair is two neighbours, not one element from each half */
    int64_t head_count, turned; /* attributes; kernels read the fields below */
    heads x;
    int64_t pairs;
    /* From [batch, position] to an index of the positions or, without them, a row of the caches. */
    int64_t token_strides[2];
} rotary_params;

/* Engine "rotate_halves", which only a pass makes: x * cos + Concat(-x[half:], x[:half]) * sin. The
 * last input gives only its shape, which is the Concat's. */
enum { ROTATE_EXCHANGED = ROTARY_SIN + 1, ROTATE_INPUTS };

typedef struct rotate_params {
    int64_t half;
    matrix_stack stacks[ROTARY_SIN + 1];
} rotate_params;

extern const op_def rotate_halves_op;

#endif
