/* Element types, and the types that arithmetic on them is done in. */
#ifndef TARN_BACKENDS_CUDA_MODULE_NUMBERS_CUH
#define TARN_BACKENDS_CUDA_MODULE_NUMBERS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backends/cuda/module/grid.cuh"

template <class T>
using arithmetic =
    std::conditional_t<sizeof(T) == 1, int, std::conditional_t<sizeof(T) == 8, double, float>>;

template <class T> static DEVICE arithmetic<T> widen(T x) {
    return (arithmetic<T>)x;
}

/* What one instruction loads or stores. */
template <class T, int Count> struct alignas(sizeof(T) * Count) packet { T items[Count]; };

enum { PACKET_BYTES = 16 };

/* For kernels that are compiled once for all types. The branch is the same in every thread. */
template <class Real> static DEVICE Real load(const map_operand &from, int64_t at) {
    if (from.type == TARN_FLOAT32)
        return global<float>(from.data)[at];
    if (from.type == TARN_FLOAT16)
        return widen(global<__half>(from.data)[at]);
    if (from.type == TARN_BFLOAT16)
        return widen(global<__nv_bfloat16>(from.data)[at]);
    if (from.type == TARN_FLOAT64)
        return (Real)global<double>(from.data)[at];
    return global<uint8_t>(from.data)[at];
}

template <class Real> static DEVICE void store(const map_operand &to, int64_t at, Real x) {
    if (to.type == TARN_FLOAT32)
        global<float>(to.data)[at] = (float)x;
    else if (to.type == TARN_FLOAT16)
        global<__half>(to.data)[at] = __half(x);
    else if (to.type == TARN_BFLOAT16)
        global<__nv_bfloat16>(to.data)[at] = __nv_bfloat16(x);
    else if (to.type == TARN_FLOAT64)
        global<double>(to.data)[at] = x;
    else
        global<uint8_t>(to.data)[at] = x != 0;
}

#endif
