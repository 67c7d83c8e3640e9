/* The geometry of a sliding window, for convolution and pooling. docs/pooling.md has the rules. */
#ifndef TARN_GRAPH_WINDOW_H
#define TARN_GRAPH_WINDOW_H

#include "base/shape.h"

/* Output o reads the input at o * stride - pad_begin + j * dilation, for j below kernel. */
typedef struct window_axis {
    int64_t in;
    int64_t out;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
    int64_t pad_end;
} window_axis;

typedef enum auto_pad { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } auto_pad;

/* The taps of one output that fall on the input. */
typedef struct taps {
    int64_t first; /* the input position of the first */
    int64_t count;
    int64_t skipped; /* taps before it, in the padding */
} taps;

SHARED_INLINE int64_t window_extent(const window_axis *a) {
    return (a->kernel - 1) * a->dilation + 1;
}

/* How many of output `o`'s taps lie before input position `limit`. */
SHARED_INLINE int64_t window_taps_before(const window_axis *a, int64_t o, int64_t limit) {
    int64_t room = limit - (o * a->stride - a->pad_begin);
    if (room <= 0)
        return 0;
    if (room >= window_extent(a))
        return a->kernel;
    return a->dilation == 1 ? room : (room - 1) / a->dilation + 1;
}

SHARED_INLINE taps window_taps(const window_axis *a, int64_t o) {
    int64_t skipped = window_taps_before(a, o, 0);
    taps t = {o * a->stride - a->pad_begin + skipped * a->dilation,
              window_taps_before(a, o, a->in) - skipped, skipped};
    return t;
}

/* This axis's factor in an average's divisor. The overhang that ceil_mode adds never counts. */
SHARED_INLINE int64_t window_divisor(const window_axis *a, int64_t o, bool count_padding) {
    return count_padding ? window_taps_before(a, o, a->in + a->pad_end) : window_taps(a, o).count;
}

/* An axis that passes through unchanged. */
static inline window_axis window_identity(int64_t length) {
    window_axis a = {length, length, 1, 1, 1, 0, 0};
    return a;
}

/* One window over all of an axis. */
static inline window_axis window_whole(int64_t length) {
    window_axis a = {length, 1, length, 1, 1, 0, 0};
    return a;
}

static inline bool window_is_identity(const window_axis *a) {
    return a->kernel == 1 && a->in == a->out && a->pad_begin == 0 && (a->stride == 1 || a->in <= 1);
}

/* The padding after the input that the last window reaches into; negative if it ends earlier. */
static inline int64_t window_reach(const window_axis *a) {
    return (a->out - 1) * a->stride - a->pad_begin + window_extent(a) - a->in;
}

/* Checks kernel, stride, dilation and pads. Afterwards, no position that the window touches
 * overflows. */
TARN_MUST_USE tarn_status *window_check(const window_axis *a);

/* Sets `in`, `out`, and the pads if they are automatic, on an axis that passed window_check. */
TARN_MUST_USE tarn_status *window_resolve(window_axis *a, int64_t length, auto_pad mode, bool ceil);

#endif
