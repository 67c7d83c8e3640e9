/* What kernels see: CUDA's keywords, indices, barriers and shuffles. */
#ifndef TARN_TESTS_SHIM_CUDA_RUNTIME_H
#define TARN_TESTS_SHIM_CUDA_RUNTIME_H

#include <algorithm>
#include <utility>

#include "shim.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(threads, blocks)
/* Blocks run one after another, so they can use the same memory. */
#define __shared__ static
#define __builtin_assume(condition) shim::require(condition, #condition)
#define __ffs __builtin_ffs

using std::max;
using std::min;

struct dim3 {
    unsigned x;
    explicit dim3(unsigned length = 1) : x(length) {}
};

extern dim3 threadIdx, blockIdx, gridDim;

void __syncthreads();
int __syncthreads_or(int condition);
unsigned __shfl_xor_sync(unsigned lanes, unsigned value, int lane_mask);

inline bool __isGlobal(const void *pointer) {
    return shim::is_device_memory(pointer, 1);
}

inline unsigned long long atomicMax(unsigned long long *at, unsigned long long value) {
    return std::exchange(*at, max(*at, value));
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (unsigned)(((unsigned long long)high << 32 | low) >> shift % 32);
}

struct cudaFuncAttributes {};

template <class Kernel> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, Kernel *) {
    return shim::count_call();
}

template <class Job>
cudaError_t cudaLaunchKernel(void (*kernel)(Job), dim3 grid, dim3 block, void **arguments, size_t,
                             cudaStream_t stream) {
    static_assert(sizeof(Job) <= 4096, "a kernel's parameters have 4 KiB");
    shim::count(shim::launches);
    return shim::enqueue(stream, [=, job = *static_cast<Job *>(arguments[0])] {
        shim::run_grid(grid.x, block.x, [&] { kernel(job); });
    });
}

#endif
