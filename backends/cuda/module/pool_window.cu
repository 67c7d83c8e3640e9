/* Small common windows. A thread reads one packet from each row of its windows, and the few
 * elements on either side, and makes all the outputs that start in that packet. */
#include "backends/cuda/module/fast_geometry.cuh"

/* The packet that starts at any element of `x`, cut from the two aligned ones that hold it. */
template <class T, int Count> static DEVICE packet<T, Count> load_astride(const T *x, unsigned at) {
    using words = packet<unsigned, PACKET_BYTES / sizeof(unsigned)>;
    const words *aligned = (const words *)x + at / Count;
    unsigned shift = at % Count * sizeof(T);
    words low = aligned[0], high = shift ? aligned[1] : low;
    unsigned w[] = {low.items[0],  low.items[1],  low.items[2],  low.items[3],
                    high.items[0], high.items[1], high.items[2], high.items[3]};
#pragma unroll
    for (int k = 0; k < 6; k++)
        w[k] = shift & 8 ? w[k + 2] : w[k];
#pragma unroll
    for (int k = 0; k < 5; k++)
        w[k] = shift & 4 ? w[k + 1] : w[k];
#pragma unroll
    for (int k = 0; sizeof(T) < sizeof(unsigned) && k < 4; k++)
        w[k] = __funnelshift_r(w[k], w[k + 1], shift % 4 * 8);
    packet<T, Count> result;
    memcpy((void *)&result, w, sizeof result);
    return result;
}

template <class Reducer, int Kernel, int Stride, int Pad> struct strip_of_windows {
    using T = typename Reducer::element;
    static constexpr int inputs = PACKET_BYTES / sizeof(T), outputs = inputs / Stride;
    static constexpr int reach = (outputs - 1) * Stride + Kernel;
    Reducer windows[outputs];

    /* `row` is the offset of the row, and `column` that of the packet in it. Packets that start
     * before `safe` can be loaded without passing the tensor's end. */
    DEVICE void add_row(const pool_job &job, int row, int column, int safe) {
        const T *x = global<T>(job.x);
        unsigned width = (unsigned)job.axes[3].in;
        arithmetic<T> values[reach], padding = Reducer::start().value;
        auto fetch = [&](int k) {
            unsigned at = column - Pad + k;
            return at < width ? widen(x[row + at]) : padding;
        };
        if (row + column < safe) {
            auto middle = width % inputs ? load_astride<T, inputs>(x, row + column)
                                         : *(const packet<T, inputs> *)(x + row + column);
#pragma unroll
            for (int k = 0; k < reach; k++) {
                unsigned own = k - Pad;
                values[k] = own >= inputs          ? fetch(k)
                            : column + own < width ? widen(middle.items[own])
                                                   : padding;
            }
        } else {
#pragma unroll
            for (int k = 0; k < reach; k++)
                values[k] = fetch(k);
        }

#pragma unroll
        for (int tap = 0; tap < outputs * Kernel; tap++) {
            int k = tap / Kernel * Stride + tap % Kernel;
            unsigned at = column - Pad + k;
            if (!Reducer::indexed || at < width)
                windows[tap / Kernel].add(job, values[k], row + at);
        }
    }

    /* `row` is the offset of the output's row, and `first` that of these windows in it. */
    DEVICE void write(const pool_job &job, int row, int first, int outer_divisor) const {
        const window_axis &w = job.axes[3];
        T *y = global<T>(job.y);
        bool packed = w.out % outputs == 0;
        packet<T, outputs> results;
#pragma unroll
        for (int n = 0; n < outputs; n++) {
            results.items[n] =
                windows[n].result(job, outer_divisor * divisor_along(job, w, first + n));
            if (first + n >= (int)w.out)
                continue;
            windows[n].store_index(job, row + first + n);
            if (!packed)
                y[row + first + n] = results.items[n];
        }
        if (packed)
            *(packet<T, outputs> *)(y + row + first) = results;
    }

    static __host__ __device__ int64_t per_row(const pool_job &job) {
        return (job.axes[3].out + outputs - 1) / outputs;
    }
    static __host__ __device__ unsigned count(const pool_job &job) {
        return (unsigned)(job.axes[0].out * job.axes[1].out * job.axes[2].out * per_row(job));
    }
};

template <class Strip> KERNEL pool_window(pool_job job) {
    const window_axis &d = job.axes[1], &h = job.axes[2], &w = job.axes[3];
    int safe = (int)(job.axes[0].in * d.in * h.in * w.in) / Strip::inputs * Strip::inputs -
               Strip::inputs + 1;
    for (unsigned i : grid_range<unsigned>(Strip::count(job))) {
        int part = split_off(i, Strip::per_row(job)), output_row = (int)i;
        int oh = split_off(i, h.out), od = d.out == 1 ? 0 : split_off(i, d.out), plane = (int)i;
        span depth = real_taps(d, od), height = real_taps(h, oh);
        Strip strip;
#pragma unroll
        for (auto &window : strip.windows)
            window = window.start();
#pragma unroll 1
        for (int z = depth.begin; z < depth.end; z++) {
#pragma unroll 1
            for (int y = height.begin; y < height.end; y++)
                strip.add_row(job, ((plane * (int)d.in + z) * (int)h.in + y) * (int)w.in,
                              part * Strip::inputs, safe);
        }
        strip.write(job, output_row * (int)w.out, part * Strip::outputs,
                    divisor_along(job, d, od) * divisor_along(job, h, oh));
    }
}

template <class Strip> static cuda_result launch_strips(cuda_queue *queue, const pool_job *job) {
    return launch(queue, pool_window<Strip>, job, Strip::count(*job));
}

cuda_result launch_pool_window(cuda_queue *queue, const pool_job *job) {
    return with_reducer<WITH_INDICES, unsigned>(job, [=](auto reducer) {
        const window_axis &w = job->axes[3];
#define LAUNCH_IF_MATCHING(k, s, pad)                                                              \
    if (w.kernel == k && w.stride == s && w.pad_begin == pad)                                      \
        return launch_strips<strip_of_windows<decltype(reducer), k, s, pad>>(queue, job);
        FIXED_WINDOWS(LAUNCH_IF_MATCHING)
        return no_such_kernel();
    });
}
