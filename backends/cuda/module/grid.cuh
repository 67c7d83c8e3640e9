/* Launching, and the loop that lets any grid do any amount of work. */
#ifndef TARN_BACKENDS_CUDA_MODULE_GRID_CUH
#define TARN_BACKENDS_CUDA_MODULE_GRID_CUH

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>
#include <type_traits>

#include "backends/cuda/module/queue.h"

#define DEVICE __device__ __forceinline__
/* Without the second bound, ptxas spills a few registers to fit one more block. */
#define KERNEL static __global__ __launch_bounds__(BLOCK, 2) void

/* for (Index i : grid_range<Index>(count)) visits this thread's share of [0, count). */
template <class Index> struct grid_range {
    Index count;

    struct iterator {
        Index at;
        DEVICE Index operator*() const {
            return at;
        }
        DEVICE void operator++() {
            at += (Index)gridDim.x * BLOCK;
        }
        DEVICE bool operator!=(Index end) const {
            return at < end;
        }
    };

    DEVICE explicit grid_range(int64_t items) : count((Index)items) {}
    DEVICE iterator begin() const {
        return {(Index)blockIdx.x * BLOCK + threadIdx.x};
    }
    DEVICE Index end() const {
        return count;
    }
};

/* A loop of this length keeps a block's threads in step, as barriers and shuffles need. */
static inline __host__ __device__ int64_t whole_blocks(int64_t items) {
    return (items + BLOCK - 1) / BLOCK * BLOCK;
}

template <class Job>
static cuda_result launch(cuda_queue *queue, void (*kernel)(Job), const Job *job, int64_t items) {
    unsigned blocks = (unsigned)clamp_i64(ceil_div(items, BLOCK), 1, queue->max_blocks);
    void *arguments[] = {const_cast<Job *>(job)};
    return RUNTIME(cudaLaunchKernel, kernel, dim3(blocks), dim3(BLOCK), arguments, 0,
                   queue->stream);
}

/* How kernels read a job's pointers. The tests' shim checks what the compiler here assumes. */
template <class T> static DEVICE T *global(const void *pointer) {
    __builtin_assume(__isGlobal(pointer));
    return (T *)pointer;
}

/* The offsets of row-major position `position` in the first `Operands` operands of a walk. */
template <int Operands, class Index>
static DEVICE void locate(const walk &w, Index position, int64_t (&offsets)[Operands]) {
    for (int k = 0; k < Operands; k++)
        offsets[k] = 0;
#pragma unroll 1
    for (int a = w.rank - 1; a >= 0; a--) {
        Index rest = a ? position / (Index)w.dims[a] : 0;
        Index coordinate = position - rest * (Index)w.dims[a];
        for (int k = 0; k < Operands; k++)
            offsets[k] += (int64_t)coordinate * w.strides[k][a];
        position = rest;
    }
}

/* The same for a walk of `count` positions, with 32-bit division where that is enough. */
template <int Operands>
static DEVICE void locate(const walk &w, int64_t count, int64_t position,
                          int64_t (&offsets)[Operands]) {
    if (count <= NARROW_LIMIT)
        locate(w, (uint32_t)position, offsets);
    else
        locate(w, (uint64_t)position, offsets);
}

/* Kernels run one after another, so the threads that may race here have one source. The host reads
 * the record once they have all ended. */
static DEVICE void raise_alarm(const alarm_line &alarm, int kind, int64_t value) {
    if (!alarm.record->source)
        *alarm.record = {alarm.source, kind, value};
}

/* Takes the innermost coordinate off a row-major position. */
static DEVICE int64_t split_off(int64_t &position, int64_t length) {
    int64_t rest = position / length, coordinate = position - rest * length;
    position = rest;
    return coordinate;
}

template <class Part> static DEVICE Part from_lane(const Part &mine, int lane_mask) {
    unsigned words[sizeof(Part) / sizeof(unsigned)];
    memcpy(words, &mine, sizeof mine);
    for (unsigned &word : words)
        word = __shfl_xor_sync(0xFFFFFFFF, word, lane_mask);
    Part theirs;
    memcpy(&theirs, words, sizeof theirs);
    return theirs;
}

/* Gives each thread of a team the merge of all their parts. The whole block must call it. */
template <class Part> static DEVICE Part merge_team(Part part, int team) {
    for (int mask = 1; mask < team && mask < WARP; mask *= 2)
        part.merge(from_lane(part, mask));
    if (team > WARP) {
        __shared__ Part warps[BLOCK / WARP];
        if (threadIdx.x % WARP == 0)
            warps[threadIdx.x / WARP] = part;
        __syncthreads();
        part = warps[0];
#pragma unroll 1
        for (int w = 1; w < BLOCK / WARP; w++)
            part.merge(warps[w]);
        __syncthreads();
    }
    return part;
}

#endif
