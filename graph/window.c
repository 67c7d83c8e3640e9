#include "graph/window.h"

/* Far above any tensor's size, and low enough that sums of a few such terms fit in 64 bits. */
#define LARGEST_TERM ((int64_t)1 << 60)

tarn_status *window_check(const window_axis *a) {
    REQUIRE(a->kernel > 0, "kernel_shape holds %" PRId64 "; it must be positive", a->kernel);
    REQUIRE(a->stride > 0, "strides holds %" PRId64 "; a stride must be positive", a->stride);
    REQUIRE(a->dilation > 0, "dilations holds %" PRId64 "; it must be positive", a->dilation);
    REQUIRE(a->pad_begin >= 0 && a->pad_end >= 0, "pads holds %" PRId64 "; it must not be negative",
            min_i64(a->pad_begin, a->pad_end));
    bool overflow = false;
    int64_t largest = max_i64(checked_mul(a->kernel, a->dilation, &overflow), a->stride);
    if (overflow || max_i64(largest, max_i64(a->pad_begin, a->pad_end)) > LARGEST_TERM)
        return fail(TARN_LIMIT_EXCEEDED, "sizes overflow: kernel_shape times dilations, strides or "
                                         "pads is past the limit of 2^60");
    return NULL;
}

tarn_status *window_resolve(window_axis *a, int64_t length, auto_pad mode, bool ceil) {
    int64_t extent = window_extent(a);
    a->in = length;
    if (mode == PAD_SAME_UPPER || mode == PAD_SAME_LOWER) {
        a->out = ceil_div(length, a->stride);
        int64_t total = max_i64(0, (a->out - 1) * a->stride + extent - length);
        a->pad_begin = mode == PAD_SAME_UPPER ? total / 2 : total - total / 2;
        a->pad_end = total - a->pad_begin;
        return NULL;
    }
    if (mode == PAD_VALID)
        a->pad_begin = a->pad_end = 0;
    int64_t padded = length + a->pad_begin + a->pad_end;
    a->out =
        (ceil ? ceil_div(padded - extent, a->stride) : floor_div(padded - extent, a->stride)) + 1;
    if (ceil && a->out > 0 && (a->out - 1) * a->stride >= length + a->pad_begin)
        a->out--;
    REQUIRE(a->out >= 0,
            "the output size is negative: the window spans %" PRId64
            ", but the padded input is %" PRId64 " long",
            extent, padded);
    return NULL;
}
