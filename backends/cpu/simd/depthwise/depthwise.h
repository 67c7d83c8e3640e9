/* Depthwise float32 convolution, channels-last, for the usual windows along the last axis. A few
 * outputs of a line are summed at once, so that each input is loaded once for all that hold it. */
#ifndef TARN_BACKENDS_CPU_SIMD_DEPTHWISE_DEPTHWISE_H
#define TARN_BACKENDS_CPU_SIMD_DEPTHWISE_DEPTHWISE_H

#include "backends/backend.h"
#include "backends/cpu/simd/product/clamp.h"
#include "graph/ops/nn/conv.h"

enum { STRETCH_OUTPUTS = 8, MAX_KERNEL = 7, MOST_LINES = 64 };

/* Up to STRETCH_OUTPUTS neighbouring outputs, with all their channels. Sizes count floats. */
typedef struct stretch {
    int64_t channels, taps, outputs;
    const float *weights; /* [vector of channels][tap][lane] */
    const float *bias;
    clamp_bounds bounds;
    /* The lines of input under the window, and the first tap of each. */
    int64_t line_count;
    struct {
        const float *x;
        int64_t tap;
    } lines[MOST_LINES];
    int64_t start; /* of the first window in a line */
    uint32_t real; /* a bit for each position from there on that is not padding */
    float *y;
} stretch;

typedef void stretch_kernel(const stretch *s);

typedef struct depthwise {
    const window *window;
    int64_t channels, taps;
    float *weights;
    stretch_kernel *sum;
    banding bands;
} depthwise;

/* The last vector of channels overlaps the one before. */
static inline int64_t first_channel(int64_t channels, int64_t vector) {
    return min_i64(vector * LANES, channels - LANES);
}

/* NULL if this window along the last axis has none. */
stretch_kernel *SIMD(stretch_kernel_for)(const window_axis *a);

tarn_status *SIMD(run_depthwise)(step *s);
void SIMD(depthwise_band)(const void *state, const band *b);

#endif
