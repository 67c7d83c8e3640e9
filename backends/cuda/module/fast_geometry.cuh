/* graph/window.h in 32 bits, for the fast pools. Their axes have no dilation,
 * and every position that their windows touch is within NARROW_LIMIT. */
#ifndef TARN_BACKENDS_CUDA_MODULE_FAST_GEOMETRY_CUH
#define TARN_BACKENDS_CUDA_MODULE_FAST_GEOMETRY_CUH

#include "backends/cuda/module/reducers.cuh"

/* Input positions [begin, end). */
struct span {
    int begin, end;
};

static DEVICE int window_start(const window_axis &a, int output) {
    return output * (int)a.stride - (int)a.pad_begin;
}

static DEVICE span real_taps(const window_axis &a, int output) {
    int start = window_start(a, output);
    return {max(start, 0), min(start + (int)a.kernel, (int)a.in)};
}

static DEVICE int divisor_along(const pool_job &job, const window_axis &a, int output) {
    if (job.count_padding)
        return min((int)a.kernel, (int)(a.in + a.pad_end) - window_start(a, output));
    span real = real_taps(a, output);
    return max(real.end - real.begin, 0);
}

/* As in grid.cuh. */
static DEVICE int split_off(unsigned &position, int64_t length) {
    unsigned coordinate = position % (unsigned)length;
    position /= (unsigned)length;
    return (int)coordinate;
}

#endif
