/* Large windows: those that overlap, and those that cover a whole row or plane. */
#include "backends/cuda/module/fast_geometry.cuh"

static __host__ __device__ unsigned tiles_along(const window_axis &a, int tile) {
    return ((unsigned)a.out + tile - 1) / tile;
}

static __host__ __device__ int64_t tile_count(const pool_job &job) {
    return job.axes[0].out * job.axes[1].out * tiles_along(job.axes[2], job.tile_height) *
           tiles_along(job.axes[3], job.tile_width);
}

template <class Reducer, class Value>
static DEVICE Reducer reduce_run(const pool_job &job, const Value *first, int count, int step) {
    Reducer r = Reducer::start();
#pragma unroll 4
    for (int j = 0; j < count; j++)
        r.add(job, first[j * step]);
    return r;
}

/* A block stages a tile's input, reduces along its rows and then along its columns, so an output
 * costs the window's height plus its width. */
template <class Reducer> KERNEL pool_tiles(pool_job job) {
    using T = typename Reducer::element;
    __shared__ arithmetic<T> patch[TILE_PATCH], rows[TILE_ROWS];
    const window_axis &h = job.axes[2], &w = job.axes[3];
    for (uint64_t i : grid_range<uint64_t>(tile_count(job) * BLOCK)) {
        unsigned plane = (unsigned)(i / BLOCK);
        int left = split_off(plane, tiles_along(w, job.tile_width)) * job.tile_width;
        int top = split_off(plane, tiles_along(h, job.tile_height)) * job.tile_height;
        int width = min(job.tile_width, (int)w.out - left);
        int height = min(job.tile_height, (int)h.out - top);
        int patch_width = (width - 1) * (int)w.stride + (int)w.kernel;
        int patch_height = (height - 1) * (int)h.stride + (int)h.kernel;

        const T *x = global<T>(job.x) + plane * (unsigned)(h.in * w.in);
#pragma unroll 2
        for (int k = threadIdx.x; k < patch_height * patch_width; k += BLOCK) {
            unsigned row = window_start(h, top) + k / patch_width;
            unsigned column = window_start(w, left) + k % patch_width;
            bool real = row < (unsigned)h.in && column < (unsigned)w.in;
            patch[k] = real ? widen(x[row * (unsigned)w.in + column]) : Reducer::start().value;
        }
        /* This also keeps `rows` as it is until the tile before has been written out. */
        __syncthreads();
#pragma unroll 1
        for (int k = threadIdx.x; k < patch_height * width; k += BLOCK) {
            int first = k / width * patch_width + k % width * (int)w.stride;
            rows[k] = reduce_run<Reducer>(job, patch + first, (int)w.kernel, 1).value;
        }
        __syncthreads();
#pragma unroll 1
        for (int k = threadIdx.x; k < height * width; k += BLOCK) {
            int oh = top + k / width, ow = left + k % width;
            int first = k / width * (int)h.stride * width + k % width;
            global<T>(job.y)[(plane * (unsigned)h.out + oh) * (unsigned)w.out + ow] =
                reduce_run<Reducer>(job, rows + first, (int)h.kernel, width)
                    .result(job, divisor_along(job, h, oh) * divisor_along(job, w, ow));
        }
    }
}

cuda_result launch_pool_tiles(cuda_queue *queue, const pool_job *job) {
    return with_reducer<0, unsigned>(job, [=](auto reducer) {
        return launch(queue, pool_tiles<decltype(reducer)>, job, tile_count(*job) * BLOCK);
    });
}

/* One lane's share of a row: packets from the first aligned address on, and the ends singly. */
template <class Reducer, class T>
static DEVICE Reducer reduce_share(const pool_job &job, const T *row, int length, int lane) {
    constexpr int count = PACKET_BYTES / sizeof(T);
    int head = min(length, (int)(-(uintptr_t)row % PACKET_BYTES / sizeof(T)));
    int packets = (length - head) / count, body = packets * count;
    Reducer whole = Reducer::start();
#pragma unroll 1
    for (int k = lane; k < length - body; k += job.team)
        whole.add(job, widen(row[k < head ? k : k + body]));
#pragma unroll 1
    for (int k = lane; k < packets;) {
        Reducer part = Reducer::start();
#pragma unroll 2
        for (int end = min(packets, k + SUM_BLOCK / count * job.team); k < end; k += job.team) {
            auto loaded = ((const packet<T, count> *)(row + head))[k];
#pragma unroll
            for (int j = 0; j < count; j++)
                part.add(job, widen(loaded.items[j]));
        }
        whole.merge(part);
    }
    return whole;
}

template <class Reducer> KERNEL pool_rows(pool_job job) {
    using T = typename Reducer::element;
    int length = (int)job.axes[3].in;
    for (unsigned i : grid_range<unsigned>(whole_blocks(job.outputs * job.team))) {
        int lane = split_off(i, job.team);
        bool active = i < job.outputs;
        Reducer part = Reducer::start();
        if (active)
            part = reduce_share<Reducer>(job, global<T>(job.x) + i * length, length, lane);
        part = merge_team(part, job.team);
        if (active && lane == 0)
            global<T>(job.y)[i] = part.result(job, length);
    }
}

cuda_result launch_pool_rows(cuda_queue *queue, const pool_job *job) {
    return with_reducer<WITH_DOUBLES, unsigned>(job, [=](auto reducer) {
        return launch(queue, pool_rows<decltype(reducer)>, job, job->outputs * job->team);
    });
}
