/* How a vector of taps joins a window's result. `op` is always a constant, and a vfloat holds
 * bytes too. */
#ifndef TARN_BACKENDS_CPU_SIMD_POOL_COMBINE_H
#define TARN_BACKENDS_CPU_SIMD_POOL_COMBINE_H

#include "backends/cpu/simd/pool/passes.h"
#include "backends/cpu/support/nan_watch.h"

#include <math.h>

enum { CACHE_LINE = 64 };

typedef int8_t vint8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vuint8 __attribute__((vector_size(VECTOR_BYTES)));

/* clang-format off */
#define POOL_OPS(X, ...) \
    X(POOL_OP_MEAN, __VA_ARGS__) X(POOL_OP_MAX, __VA_ARGS__) X(POOL_OP_QUICK_MAX, __VA_ARGS__) \
    X(POOL_OP_ARGMAX, __VA_ARGS__) X(POOL_OP_MAX_UINT8, __VA_ARGS__) X(POOL_OP_MAX_INT8, __VA_ARGS__)
/* clang-format on */

INLINE bool is_compiled(pool_op op) {
    return op != POOL_OP_QUICK_MAX || NAN_WATCH_EXISTS;
}

/* Calls `function(op, ...)` with `op` as a constant. `allowed` is an expression in `each`, which
 * rules out the operations that the function is not compiled for. */
#define WITH_OP(op, allowed, function, ...)                                                        \
    switch (op) {                                                                                  \
        POOL_OPS(CASE_OF_OP, allowed, function, __VA_ARGS__)                                       \
    default:                                                                                       \
        break;                                                                                     \
    }
#define CASE_OF_OP(constant, allowed, function, ...)                                               \
    case constant: {                                                                               \
        const pool_op each = constant;                                                             \
        if (is_compiled(each) && (allowed))                                                        \
            function(each, __VA_ARGS__);                                                           \
    } break;

INLINE bool takes_plain_floats(pool_op op) {
    return op != POOL_OP_ARGMAX && pool_op_bytes(op) == 4;
}

INLINE bool is_float_max(pool_op op) {
    return op != POOL_OP_MEAN && pool_op_bytes(op) == 4;
}

/* The result of a window with no taps. */
INLINE vfloat neutral(pool_op op) {
    if (op == POOL_OP_MAX_INT8)
        return (vfloat)((vint8){0} + INT8_MIN);
    return vsplat(is_float_max(op) ? -INFINITY : 0);
}

/* `v`, with NaN wherever `a` or `b` has one. */
INLINE vfloat with_nans_of(vfloat v, vfloat a, vfloat b) {
#if defined(__AVX512F__)
    return _mm512_mask_mov_ps(v, _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q), vsplat(NAN));
#elif defined(__AVX2__)
    return _mm256_or_ps(v, _mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#elif defined(X86)
    return _mm_or_ps(v, _mm_cmpunord_ps(a, b));
#else
    return (vfloat)((vint)v | (a != a) | (b != b));
#endif
}

INLINE vfloat select_bits(vint mask, vfloat yes, vfloat no) {
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

INLINE vfloat max_bytes(pool_op op, vfloat a, vfloat b) {
#ifdef X86
    typedef long long bits __attribute__((vector_size(VECTOR_BYTES)));
    if (op == POOL_OP_MAX_UINT8)
        return (vfloat)X86(max_epu8)((bits)a, (bits)b);
#ifdef __AVX2__
    return (vfloat)X86(max_epi8)((bits)a, (bits)b);
#endif
#endif
    if (op == POOL_OP_MAX_UINT8)
        return select_bits((vint)((vuint8)a > (vuint8)b), a, b);
    return select_bits((vint)((vint8)a > (vint8)b), a, b);
}

INLINE vfloat combine(pool_op op, vfloat result, vfloat x) {
    if (op == POOL_OP_MEAN)
        return result + x;
    if (pool_op_bytes(op) == 1)
        return max_bytes(op, result, x);
    if (op == POOL_OP_QUICK_MAX)
        return vmax(result, x);
#ifdef __aarch64__
    return vmaxq_f32(result, x);
#else
    /* In the quick maximum's order, so that a NaN nearby does not change which zero wins a tie. */
    return with_nans_of(vmax(result, x), result, x);
#endif
}

INLINE vfloat combine_two(pool_op op, vfloat result, vfloat x, vfloat y) {
    return combine(op, result, combine(op, x, y));
}

/* Values with their offsets, which the compiler drops unless `op` is POOL_OP_ARGMAX. */
typedef struct cell {
    vfloat value;
    vint offset;
} cell;

/* `later` wins if it is greater, or NaN. */
INLINE cell merge(pool_op op, cell result, cell later) {
    if (op != POOL_OP_ARGMAX)
        return (cell){combine(op, result.value, later.value)};
    /* NOLINTNEXTLINE(misc-redundant-expression) */
    vint wins = (later.value > result.value) | (later.value != later.value);
    return (cell){vselect(wins, later.value, result.value),
                  (vint)vselect(wins, (vfloat)later.offset, (vfloat)result.offset)};
}

INLINE cell merge_two(pool_op op, cell result, cell x, cell y) {
    if (op == POOL_OP_ARGMAX)
        return merge(op, merge(op, result, x), y);
    return (cell){combine_two(op, result.value, x.value, y.value)};
}

/* Dividing, unlike multiplying by a reciprocal, leaves the mean of equal integers exact. */
INLINE vfloat finish(pool_op op, vfloat result, float divisor) {
    return op == POOL_OP_MEAN && divisor != 1 ? result / divisor : result;
}

INLINE float divisor_at(const pool_job *job, int64_t o) {
    return job->leaves_sums ? 1 : pool_divisor(&job->axis, o, job->pass->count_padding);
}

/* The address need not be valid. */
INLINE void fetch_lines(uintptr_t address, int bytes) {
    UNROLLED for (int i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const void *)(address + (uintptr_t)i));
}

/* A load or store that stops after `room` bytes, if that is less than a vector. */
INLINE vfloat load_within(const char *from, int64_t room) {
    if (room >= VECTOR_BYTES)
        return vload(from);
    if (room % 4 == 0)
        return vload_part(from, room / 4);
    char part[VECTOR_BYTES] = {0};
    memcpy(part, from, (size_t)room);
    return vload(part);
}

INLINE void store_within(char *to, vfloat v, int64_t room) {
    if (room >= VECTOR_BYTES) {
        vstore(to, v);
    } else if (room % 4 == 0) {
        vstore_part(to, v, room / 4);
    } else {
        char part[VECTOR_BYTES];
        vstore(part, v);
        memcpy(to, part, (size_t)room);
    }
}

#endif
