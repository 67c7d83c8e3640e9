/* Between vectors and int8 or uint8 elements. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_BYTES_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_BYTES_H

#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/quantization.h"

typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
typedef int16_t lane_shorts __attribute__((vector_size(2 * LANES)));

/* Flipping this bit turns an int8 into the uint8 that is 128 more, so one loop reads both. */
static inline int sign_flip(tarn_dtype type) {
    return type == TARN_INT8 ? 0x80 : 0;
}

/* `count` bytes, at most LANES, as unsigned numbers. */
INLINE vint load_bytes(const uint8_t *from, int64_t count) {
    lane_bytes bytes = {0};
    if (count == LANES)
        memcpy(&bytes, from, LANES);
    else
        memcpy(&bytes, from, (size_t)count);
#if VECTOR_BYTES == 32
    return (vint)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
#else
    /* GCC converts lane by lane unless each step only doubles or halves the width. */
    return __builtin_convertvector(__builtin_convertvector(bytes, lane_shorts), vint);
#endif
}

/* A zero point, and the range of its type once that is taken off. */
typedef struct byte_range {
    int zero;
    float lowest, highest;
} byte_range;

static inline byte_range byte_range_of(tarn_dtype type, int zero) {
    int lowest = -sign_flip(type) - zero;
    return (byte_range){zero, (float)lowest, (float)(lowest + UINT8_MAX)};
}

/* quantized_value for the first `count` lanes. */
INLINE void store_quantized(uint8_t *to, vfloat scaled, byte_range range, int64_t count) {
    /* Adding this rounds to even, and leaves the integer in the low bits. */
    const float rounder = 0x1.8p23f;
    vfloat clamped = vmin(vmax(scaled, vsplat(range.lowest)), vsplat(range.highest));
    vint whole = (vint)(clamped + rounder) + range.zero;
    lane_bytes bytes =
        __builtin_convertvector(__builtin_convertvector(whole, lane_shorts), lane_bytes);
    if (count == LANES)
        memcpy(to, &bytes, LANES);
    else
        memcpy(to, &bytes, (size_t)count);
}

#endif
