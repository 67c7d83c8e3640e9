/* Pooling of any geometry, with a team of threads for each output. */
#include "backends/cuda/module/reducers.cuh"

/* The real taps of one output. A fixed `Rank` keeps each axis's count and step in registers. With
 * ANY_RANK they are worked out again for each row, as an array would be in local memory. */
enum { ANY_RANK = 0 };

template <class Index, int Rank> struct box {
    Index counts[Rank ? Rank : 1], steps[Rank ? Rank : 1];
    Index output, first, size, row_step;

    /* The axis along which a window's rows run. No window runs along packets. */
    static DEVICE int row_axis(const pool_job &job) {
        return Rank == CHANNELS_RANK ? Rank - 2 : (Rank ? Rank : job.rank) - 1;
    }

    /* Calls `visit` with each axis, the output's place and real taps there, and the axis's stride.
     */
    template <class Visit> DEVICE void each_axis(const pool_job &job, Visit visit) const {
        Index rest = output, stride = 1;
#pragma unroll(Rank ? Rank : 1)
        for (int a = (Rank ? Rank : job.rank) - 1; a >= 0; a--) {
            const window_axis *axis = &job.axes[a];
            Index outer = rest / (Index)axis->out, o = rest - outer * (Index)axis->out;
            visit(a, (int64_t)o, window_taps(axis, (int64_t)o), stride);
            stride *= (Index)axis->in;
            rest = outer;
        }
    }

    /* Returns the divisor of an average. */
    template <class Real> DEVICE Real place(const pool_job &job, Index which) {
        Real divisor = 1;
        output = which;
        first = row_step = 0;
        size = 1;
        each_axis(job, [&](int a, int64_t o, taps real, Index stride) {
            if constexpr (Rank != ANY_RANK) {
                counts[a] = (Index)real.count;
                steps[a] = (Index)job.axes[a].dilation * stride;
            }
            if (a == row_axis(job))
                row_step = (Index)job.axes[a].dilation * stride;
            first += (Index)real.first * stride;
            size *= (Index)real.count;
            if constexpr (std::is_floating_point_v<Real>)
                divisor *= job.count_padding ? window_divisor(&job.axes[a], o, true) : real.count;
        });
        return divisor;
    }

    /* The offset of a tap, and how many taps its row has from there on. */
    DEVICE Index find(const pool_job &job, Index tap, Index &left) const {
        Index offset = first;
        auto descend = [&](bool is_row, Index count, Index step) {
            // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a window with a tap has no count of 0
            Index rest = tap < count ? 0 : tap / count, j = tap - rest * count;
            if (is_row)
                left = count - j;
            offset += j * step;
            tap = rest;
        };
        if constexpr (Rank == ANY_RANK) {
            each_axis(job, [&](int a, int64_t, taps real, Index stride) {
                descend(a == row_axis(job), (Index)real.count,
                        (Index)job.axes[a].dilation * stride);
            });
        } else {
#pragma unroll
            for (int a = Rank - 1; a >= 0; a--)
                descend(a == row_axis(job), counts[a], steps[a]);
        }
        return offset;
    }
};

template <class Reducer, class Index, int Rank> KERNEL pool_any(pool_job job) {
    using T = typename Reducer::element;
    using Divisor =
        std::conditional_t<Reducer::divides,
                           std::conditional_t<std::is_same_v<T, double>, double, float>, int>;
    const Index team = job.team;
    for (Index i : grid_range<Index>(whole_blocks(job.outputs * job.team))) {
        Index output = i >> (__ffs(job.team) - 1), lane = i & (team - 1);
        bool active = output < (Index)job.outputs;
        box<Index, Rank> b;
        Divisor divisor = b.template place<Divisor>(job, active ? output : 0);
        Reducer whole = Reducer::start(), part = whole;
        Index offset = 0, left = 0, step = team * b.row_step;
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
    case METHOD_CHANNELS:
        return with_reducer<0, uint32_t>(job, [=](auto reducer) {
            return launch(queue, pool_any<abreast<decltype(reducer)>, uint32_t, CHANNELS_RANK>, job,
                          job->outputs * job->team);
        });
    case METHOD_NARROW:
        return launch_any<uint32_t, NARROW_RANK>(queue, job);
    default:
        return launch_any<uint64_t, ANY_RANK>(queue, job);
    }
}

cuda_result launch_pool(cuda_queue *queue, const pool_job *job) {
    CHECK(launch_method(queue, job));
    if (job->indices && job->index_shape.rank)
        return launch(queue, renumber_indices, job, job->outputs);
    return {};
}
