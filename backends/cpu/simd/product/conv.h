/* Direct float32 convolution of any rank, channels-last: a product of patches by filters. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_CONV_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_CONV_H

#include "backends/backend.h"
#include "backends/cpu/simd/product/tile.h"
#include "backends/cpu/support/blocked.h"
#include "backends/cpu/support/patches.h"

/* In all but the first, the groups lie side by side in a panel, and count as a single group. */
typedef enum conv_method { CONV_DIRECT, CONV_DEPTHWISE, CONV_SMALL_GROUPS } conv_method;

typedef struct convolution {
    patches patches;
    conv_method method;
    int64_t groups;
    int64_t filters; /* in a group, as are the next two */
    int64_t channels;
    int64_t panels;
    int64_t taps;
    int64_t pixels;
    int64_t block_pixels; /* those whose patches are listed at once */
    int64_t most_depth;
    /* A thread's scratch is a list of rows, and then copies of those that are not in the input. */
    size_t list_bytes;
    size_t thread_bytes;
    size_t panel_at; /* and then a panel that has been widened, if the weights are of 16 bits */
    tarn_dtype weight_type;
    size_t weight_bytes;
    float *weights;      /* [group][panel][tap][channel][PANEL_WIDTH] */
    bool packs_each_run; /* into the end of the scratch */
    bool has_prologue;
    banding bands;
} convolution;

static inline int64_t panel_floats(const convolution *conv) {
    return conv->taps * conv->channels * PANEL_WIDTH;
}

static inline blocked_form weight_form(const convolution *conv) {
    int64_t filter_size = conv->channels * conv->taps, panel = panel_floats(conv);
    return (blocked_form){(int64_t)tarn_dtype_size(conv->weight_type),
                          (int64_t)conv->weight_bytes,
                          4,
                          {{conv->groups, conv->filters * filter_size, {{1, conv->panels * panel}}},
                           {conv->filters, filter_size, {{PANEL_WIDTH, panel}, {1, 1}}},
                           {conv->channels, conv->taps, {{1, PANEL_WIDTH}}},
                           {conv->taps, 1, {{1, conv->channels * PANEL_WIDTH}}}}};
}

tarn_status *SIMD(run_conv)(step *s);
void SIMD(convolve_band)(const void *state, const band *b);

/* Writes `count` pixels of the input of a "prologue_conv" call, from pixel `first` of the batch. */
void SIMD(run_prologue)(const call *c, int64_t first, int64_t count, float *to);

#endif
