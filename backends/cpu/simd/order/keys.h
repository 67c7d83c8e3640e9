/* 32-bit keys that compare as the elements do, for ranking many at once. */
#ifndef TARN_BACKENDS_CPU_SIMD_ORDER_KEYS_H
#define TARN_BACKENDS_CPU_SIMD_ORDER_KEYS_H

#include "backends/cpu/simd/vector.h"
#include "base/tensor.h"

typedef struct ranking {
    tarn_dtype type;
    bool reversed; /* the smallest element has the largest key */
    bool nan_wins; /* even then; otherwise it counts as the largest element */
} ranking;

/* A wider type's keys keep its order, but elements that differ may share one. */
static inline bool keys_are_exact(tarn_dtype type) {
    return tarn_dtype_size(type) <= sizeof(int32_t);
}

/* From the bits of float32. Both zeros have one key. A negative `flip` reverses the order. */
INLINE vint float_keys(vint bits, int32_t flip, int32_t nan_key) {
    vint size = bits & INT32_MAX, sign = (bits ^ flip) >> 31;
    return (vint)vselect(size > 0x7F800000, (vfloat)((vint){0} + nan_key),
                         (vfloat)((size ^ sign) - sign));
}

/* For elements `step` apart. The last vector is filled up with the least key. */
void SIMD(load_keys)(const ranking *r, const void *x, int64_t step, int64_t count, int32_t *keys);

/* A bit for each lane of a comparison's mask. */
INLINE unsigned vmask_bits(vint mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(X86)
    return (unsigned)X86(movemask_ps)((vfloat)mask);
#else
    vint bits = mask & (vint){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

/* Falls as the signed key rises. */
static inline uint64_t falling_key(int32_t key) {
    return (uint32_t)key ^ INT32_MAX;
}

#endif
