/* Integer helpers for sizes. */
#ifndef TARN_BASE_ARITHMETIC_H
#define TARN_BASE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

/* A function in a header that a GPU's kernels call too. */
#ifdef __CUDACC__
#define SHARED_INLINE static inline __host__ __device__
#else
#define SHARED_INLINE static inline
#endif

SHARED_INLINE int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

SHARED_INLINE int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

SHARED_INLINE int64_t clamp_i64(int64_t x, int64_t low, int64_t high) {
    return min_i64(max_i64(x, low), high);
}

/* True floor and ceiling for any `a` and a positive `b`. */
SHARED_INLINE int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

SHARED_INLINE int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

SHARED_INLINE int64_t round_up(int64_t a, int64_t multiple) {
    return ceil_div(a, multiple) * multiple;
}

/* These set `*overflow` and never clear it, so one test can follow a whole formula. */
static inline int64_t checked_add(int64_t a, int64_t b, bool *overflow) {
    int64_t sum;
    *overflow |= __builtin_add_overflow(a, b, &sum);
    return sum;
}

static inline int64_t checked_mul(int64_t a, int64_t b, bool *overflow) {
    int64_t product;
    *overflow |= __builtin_mul_overflow(a, b, &product);
    return product;
}

#endif
