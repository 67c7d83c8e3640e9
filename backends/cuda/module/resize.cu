/* Resize: each output weighs a box of inputs, by one filter along each axis. */
#include "backends/cuda/module/numbers.cuh"

/* The filters from `Axis` on, applied to the block that starts at `offset`. */
template <class Real, int Axis>
static DEVICE Real interpolate(const resize_job &job, const int64_t *places, int64_t offset) {
    if constexpr (Axis < RESIZED_AXES) {
        if (Axis < job.rank) {
            const resized_axis &a = job.axes[Axis];
            resize_span span = global<resize_span>(a.spans)[places[Axis]];
            Real sum = -0.0;
#pragma unroll 1
            for (int64_t j = 0; j < span.count; j++)
                sum +=
                    load<Real>(a.weights, places[Axis] * a.width + j) *
                    interpolate<Real, Axis + 1>(job, places, offset + (span.first + j) * a.stride);
            return sum;
        }
    }
    return load<Real>(job.x, offset);
}

template <class Real> KERNEL resize_elements(resize_job job) {
    for (int64_t i : grid_range<int64_t>(job.count)) {
        int64_t at[2], places[RESIZED_AXES];
        locate(job.positions, job.count, i, at);
        locate(job.places, job.count, i, places);
        bool outside = false;
#pragma unroll
        for (int a = 0; a < RESIZED_AXES; a++)
            outside |= a < job.rank && !global<resize_span>(job.axes[a].spans)[places[a]].count;
        store(job.y, at[0],
              outside ? (Real)job.outside_value : interpolate<Real, 0>(job, places, at[1]));
    }
}

cuda_result launch_resize(cuda_queue *queue, const resize_job *job) {
    return with_real(job->x, [=](auto real) {
        return launch(queue, resize_elements<decltype(real)>, job, job->count);
    });
}
