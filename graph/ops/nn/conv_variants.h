/* The relatives of Conv: ConvTranspose, Col2Im, DeformConv and CausalConvWithState. */
#ifndef TARN_GRAPH_OPS_NN_CONV_VARIANTS_H
#define TARN_GRAPH_OPS_NN_CONV_VARIANTS_H

#include "graph/ops/nn/conv.h"

/* ConvTranspose and Col2Im. The window is that of the convolution that they undo: its `in` is their
 * output. Its pad_end is not kept up to date. */
typedef struct fold_params {
    conv_params conv;
    small_list output_padding;
    small_list output_shape;
} fold_params;

enum { DEFORM_OFFSET = 2, DEFORM_BIAS, DEFORM_MASK };

typedef struct deform_params {
    conv_params conv;
    int64_t offset_groups;
} deform_params;

enum { CAUSAL_PAST = 3 };

typedef struct causal_conv_params {
    bool silu;
    int64_t dilation;
} causal_conv_params;

/* The product of the kernel's lengths. */
static inline int64_t window_tap_count(const window *w) {
    int64_t count = 1;
    for (int a = 0; a < w->rank; a++)
        count *= w->axes[a].kernel;
    return count;
}

#endif
