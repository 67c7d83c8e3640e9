/* The attributes that convolution and pooling share. */
#ifndef TARN_GRAPH_OPS_NN_WINDOW_ATTRIBUTES_H
#define TARN_GRAPH_OPS_NN_WINDOW_ATTRIBUTES_H

#include "graph/parser.h"
#include "graph/window.h"

/* Spatial axes only. */
typedef struct window {
    int rank; /* 0 while no attribute has told it */
    bool has_kernel;
    auto_pad auto_pad;
    window_axis axes[MAX_RANK];
} window;

/* Reads kernel_shape, strides, dilations, pads and auto_pad. Axes without a value get defaults. */
TARN_MUST_USE tarn_status *parse_window(parser *p, window *w);

/* Checks that `x` has a batch axis, a channel axis and the window's spatial axes. */
TARN_MUST_USE tarn_status *window_match_input(window *w, const tensor *x);

/* Sets and checks a spatial axis's kernel length from a convolution's weight. */
TARN_MUST_USE tarn_status *window_take_kernel(window *w, int axis, const tensor *weight);

#endif
