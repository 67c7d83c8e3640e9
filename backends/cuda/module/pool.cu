/* Pooling of any geometry, with a team of threads for each output. */
#include "backends/cuda/module/reducers.cuh"

/* The real taps of one output. With a fixed `Rank` the loops unroll, and it lives in registers. */
template <class Index, int Rank> struct box {
    Index counts[Rank], steps[Rank];
    Index first, size;

    static DEVICE int rank_of(const pool_job &job) {
        return Rank == MAX_RANK ? job.rank : Rank;
    }

    /* Returns the divisor of an average. */
    template <class Real> DEVICE Real place(const pool_job &job, Index output) {
        Real divisor = 1;
        Index stride = 1;
        first = 0;
        size = 1;
#pragma unroll(Rank == MAX_RANK ? 1 : Rank)
        for (int a = rank_of(job) - 1; a >= 0; a--) {
            const window_axis *axis = &job.axes[a];
            Index rest = output / (Index)axis->out, o = output - rest * (Index)axis->out;
            taps real = window_taps(axis, (int64_t)o);
            counts[a] = (Index)real.count;
            steps[a] = (Index)axis->dilation * stride;
            first += (Index)real.first * stride;
            size *= counts[a];
            if constexpr (std::is_floating_point_v<Real>)
                divisor *= job.count_padding ? window_divisor(axis, (int64_t)o, true) : real.count;
            stride *= (Index)axis->in;
            output = rest;
        }
        return divisor;
    }

    /* The offset of a tap, and how many taps its row has from there on. */
    DEVICE Index find(const pool_job &job, Index tap, Index &left) const {
        Index offset = first;
#pragma unroll(Rank == MAX_RANK ? 1 : Rank)
        for (int a = rank_of(job) - 1; a >= 0; a--) {
            // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a window with a tap has no count of 0
            Index rest = tap < counts[a] ? 0 : tap / counts[a], j = tap - rest * counts[a];
            if (a == rank_of(job) - 1)
                left = counts[a] - j;
            offset += j * steps[a];
            tap = rest;
        }
        return offset;
    }
};

template <class Reducer, class Index, int Rank> KERNEL pool_any(pool_job job) {
    using T = typename Reducer::element;
    using Divisor = std::conditional_t<Reducer::divides, arithmetic<T>, int>;
    const Index team = job.team;
    for (Index i : grid_range<Index>(whole_blocks(job.outputs * job.team))) {
        Index output = i >> (__ffs(job.team) - 1), lane = i & (team - 1);
        bool active = output < (Index)job.outputs;
        box<Index, Rank> b;
        Divisor divisor = b.template place<Divisor>(job, active ? output : 0);
        Reducer whole = Reducer::start(), part = whole;
        Index offset = 0, left = 0, step = team * b.steps[b.rank_of(job) - 1];
        unsigned added = 0;
#pragma unroll 1
        for (Index tap = lane; active && tap < b.size; tap += team) {
            if (left > team) {
                left -= team;
                offset += step;
            } else {
                offset = b.find(job, tap, left);
            }
            part.add(job, widen(global<T>(job.x)[offset]), offset);
            if (Reducer::divides && ++added % SUM_BLOCK == 0) {
                whole.merge(part);
                part = Reducer::start();
            }
        }
        if (Reducer::divides)
            part.merge(whole);
        part = merge_team(part, job.team);
        if (active && lane == 0) {
            global<T>(job.y)[output] = part.result(job, divisor);
            part.store_index(job, output);
        }
    }
}

/* The kernels write offsets, which are the usual indices. This makes the others from them. */
KERNEL renumber_indices(pool_job job) {
    for (uint64_t i : grid_range<uint64_t>(job.outputs)) {
        int64_t offset = global<int64_t>(job.indices)[i], index = 0;
        if (offset < 0)
            continue;
        for (int a = job.index_shape.rank - 1; a >= 0; a--) {
            index += offset % job.index_shape.dims[a] * job.index_strides[a];
            offset /= job.index_shape.dims[a];
        }
        global<int64_t>(job.indices)[i] = index;
    }
}

template <class Index, int Rank>
static cuda_result launch_any(cuda_queue *queue, const pool_job *job) {
    return with_reducer<WITH_INDICES | WITH_DOUBLES | WITH_POWERS, Index>(job, [=](auto reducer) {
        return launch(queue, pool_any<decltype(reducer), Index, Rank>, job,
                      job->outputs * job->team);
    });
}

static cuda_result launch_method(cuda_queue *queue, const pool_job *job) {
    switch (job->method) {
    case METHOD_WINDOW:
        return launch_pool_window(queue, job);
    case METHOD_TILES:
        return launch_pool_tiles(queue, job);
    case METHOD_ROWS:
        return launch_pool_rows(queue, job);
    case METHOD_NARROW:
        return launch_any<uint32_t, NARROW_RANK>(queue, job);
    default:
        return launch_any<uint64_t, MAX_RANK>(queue, job);
    }
}

cuda_result launch_pool(cuda_queue *queue, const pool_job *job) {
    CHECK(launch_method(queue, job));
    if (job->indices && job->index_shape.rank)
        return launch(queue, renumber_indices, job, job->outputs);
    return {};
}
