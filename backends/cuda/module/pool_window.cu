/* Small common windows. A thread reads one packet from each row of its windows, and the few
 * elements on either side, and makes all the outputs that start in that packet. */
#include "backends/cuda/module/fast_geometry.cuh"

template <class T, int Count> static DEVICE bool rows_are_packets(const T *data, int64_t width) {
    return width % Count == 0 && (uintptr_t)data % sizeof(packet<T, Count>) == 0;
}

template <class Reducer, int Kernel, int Stride, int Pad> struct strip_of_windows {
    using T = typename Reducer::element;
    static constexpr int inputs = PACKET_BYTES / sizeof(T), outputs = inputs / Stride;
    static constexpr int reach = (outputs - 1) * Stride + Kernel;
    Reducer windows[outputs];

    /* `row` is the offset of the row, and `column` that of the packet in it. */
    DEVICE void add_row(const pool_job &job, int row, int column, bool packed) {
        const T *x = global<T>(job.x) + row;
        unsigned width = (unsigned)job.axes[3].in;
        arithmetic<T> values[reach], padding = Reducer::start().value;
        auto fetch = [&](int k) {
            unsigned at = column - Pad + k;
            return at < width ? widen(x[at]) : padding;
        };
        if (packed && (unsigned)column < width) {
            auto middle = *(const packet<T, inputs> *)(x + column);
#pragma unroll
            for (int k = 0; k < reach; k++)
                values[k] = (unsigned)(k - Pad) < inputs ? widen(middle.items[k - Pad]) : fetch(k);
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
        bool packed = rows_are_packets<T, outputs>(y, w.out);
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
    using T = typename Strip::T;
    const window_axis &d = job.axes[1], &h = job.axes[2], &w = job.axes[3];
    bool packed = rows_are_packets<T, Strip::inputs>(global<T>(job.x), w.in);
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
                              part * Strip::inputs, packed);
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
