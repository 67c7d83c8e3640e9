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

template <class T, int Count> static DEVICE packet<T, Count> widen(packet<T, Count> x) {
    return x;
}

/* The rest is for kernels that are compiled once for all types, whose branches are then the same in
 * every thread. This pair takes only TYPES_FLOAT. */
template <class Real> static DEVICE Real load(const operand &from, int64_t at) {
    if (from.type == TARN_FLOAT32)
        return global<float>(from.data)[at];
    if (from.type == TARN_FLOAT16)
        return widen(global<__half>(from.data)[at]);
    if (from.type == TARN_BFLOAT16)
        return widen(global<__nv_bfloat16>(from.data)[at]);
    return (Real)global<double>(from.data)[at];
}

template <class Real> static DEVICE void store(const operand &to, int64_t at, Real x) {
    if (to.type == TARN_FLOAT32)
        global<float>(to.data)[at] = (float)x;
    else if (to.type == TARN_FLOAT16)
        global<__half>(to.data)[at] = __half(x);
    else if (to.type == TARN_BFLOAT16)
        global<__nv_bfloat16>(to.data)[at] = __nv_bfloat16(x);
    else
        global<double>(to.data)[at] = x;
}

SHARED_INLINE bool has_type(const operand &o, type_set types) {
    return types >> o.type & 1;
}

/* clang-format off */
#define INTEGER_TYPES(X) \
    X(INT8, int8_t) X(INT16, int16_t) X(INT32, int32_t) X(INT64, int64_t) \
    X(UINT8, uint8_t) X(UINT16, uint16_t) X(UINT32, uint32_t) X(UINT64, uint64_t)
/* clang-format on */

/* These two convert as base/number.h does. A Number is a real, or int64_t if no operand is one. */
template <class Number> static DEVICE Number load_number(const operand &from, int64_t at) {
    switch (from.type) {
#define LOAD_INTEGER(name, T)                                                                      \
    case TARN_##name:                                                                              \
        return (Number)global<T>(from.data)[at];
        INTEGER_TYPES(LOAD_INTEGER)
    default:
        if constexpr (std::is_floating_point_v<Number>) {
            if (from.type != TARN_BOOL)
                return load<Number>(from, at);
        }
        return global<uint8_t>(from.data)[at] != 0;
    }
}

template <class Number> static DEVICE void store_number(const operand &to, int64_t at, Number x) {
    if (to.type == TARN_BOOL) {
        global<uint8_t>(to.data)[at] = x != 0;
    } else if constexpr (std::is_floating_point_v<Number>) {
        if (has_type(to, TYPES_FLOAT))
            store(to, at, x);
        else
            store_number(to, at, truncate_real(x, to.type));
    } else {
        switch (to.type) {
#define STORE_INTEGER(name, T)                                                                     \
    case TARN_##name:                                                                              \
        global<T>(to.data)[at] = (T)x;                                                             \
        break;
            INTEGER_TYPES(STORE_INTEGER)
        default:
            break;
        }
    }
}

/* Calls `use` with a value of the type in which arithmetic on `o` is done. */
template <class Use> static cuda_result with_real(const operand &o, Use use) {
    return o.type == TARN_FLOAT64 ? use(double{}) : use(float{});
}

template <class Use> static cuda_result with_number(const operand &o, Use use) {
    return has_type(o, TYPES_FLOAT) ? with_real(o, use) : use(int64_t{});
}

/* A sum that carries its rounding error along, as doubles are slow on most GPUs. */
template <class Real> struct careful_sum {
    Real value, excess;
    DEVICE void add(Real x) {
        Real term = x - excess, sum = value + term;
        excess = sum - sum == 0 ? (sum - value) - term : 0;
        value = sum;
    }
    DEVICE void merge(const careful_sum &other) {
        value += other.value;
    }
};

/* NaN wins. */
template <class Real> struct peak {
    Real value;
    DEVICE void merge(const peak &other) {
        value = other.value > value || other.value != other.value ? other.value : value;
    }
};

#endif
