/* Conv: output = activation(X * W + bias + residual). */
#ifndef TARN_GRAPH_OPS_NN_CONV_H
#define TARN_GRAPH_OPS_NN_CONV_H

#include "graph/ops/nn/window_attributes.h"
#include "graph/unary.h"

typedef struct conv_params {
    epilogue epilogue;
    window window;
    int64_t groups;
} conv_params;

/* Engine "prologue_conv", which only a pass makes and only a native kernel runs: a pointwise
 * float32 Conv of activation(Concat(parts) * scale + shift). The shift has a value for each
 * channel; the scale too, or else for each channel of each sample. Either may be left out. */
typedef struct prologue_conv_params {
    conv_params conv;
    unary activation;
} prologue_conv_params;

enum { PROLOGUE_SCALE = RESIDUAL_INPUT + 1, PROLOGUE_SHIFT, PROLOGUE_PARTS };

/* Which input a part is. */
static inline int prologue_part(int part) {
    return part ? PROLOGUE_PARTS + part - 1 : 0;
}

TARN_MUST_USE tarn_status *parse_conv(parser *p, void *params);

/* Checks the shapes of `x` and `w`, resolves the window, and gives the output's shape. */
TARN_MUST_USE tarn_status *resolve_conv(conv_params *p, const tensor *x, const tensor *w,
                                        shape *out);

#endif
