/* Conv: output = activation(X * W + bias + residual). */
#ifndef TARN_GRAPH_OPS_NN_CONV_H
#define TARN_GRAPH_OPS_NN_CONV_H

#include "graph/op.h"
#include "graph/ops/nn/window_attributes.h"

typedef struct conv_params {
    window window;
    int64_t groups;
} conv_params;

/* Made by a pass: float32, but for W, which is a constant of 16-bit floats. */
extern const op_def narrow_conv_op;

TARN_MUST_USE tarn_status *parse_conv(parser *p, void *params);

/* Checks the shapes of `x` and `w`, resolves the window, and gives the output's shape. */
TARN_MUST_USE tarn_status *resolve_conv(conv_params *p, const tensor *x, const tensor *w,
                                        shape *out);

#endif
