/* Between vectors and float16 or bfloat16 elements, at any alignment. */
#ifndef TARN_BACKENDS_CPU_SIMD_HALVES_H
#define TARN_BACKENDS_CPU_SIMD_HALVES_H

#include "backends/cpu/simd/vector.h"
#include "base/dtype.h"

#include <math.h>

typedef uint16_t halves __attribute__((vector_size(LANES * 2)));

#if defined(__AVX2__) || defined(__aarch64__)
enum { WIDENS_HALVES_AT_ONCE = true };
#else
enum { WIDENS_HALVES_AT_ONCE = false };
#endif

INLINE vfloat from_float16(halves h) {
#if defined(__aarch64__)
    return vcvt_f32_f16((float16x4_t)h);
#elif defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)h);
#elif defined(__AVX2__)
    return _mm256_cvtph_ps((__m128i)h);
#else
    vuint bits = __builtin_convertvector(h, vuint), magnitude = (bits & 0x7FFF) << 13;
    /* Scaling corrects the exponent's bias, and normalises a subnormal. */
    vuint scaled = (vuint)((vfloat)magnitude * 0x1p112f);
    vuint not_finite = (vuint)((vint)magnitude >= 0x0F800000) & 0x7F800000;
    return (vfloat)(scaled | not_finite | (bits & 0x8000) << 16);
#endif
}

/* Drops the low `shift` bits, rounding to nearest even. */
INLINE vuint round_off(vuint bits, int shift) {
    return (bits + ((1u << (shift - 1)) - 1) + (bits >> shift & 1)) >> shift;
}

INLINE halves to_float16(vfloat v) {
#ifdef __AVX2__
    return (halves)X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
#else
    vint magnitude = (vint)v & INT32_MAX;
    vfloat normal = (vfloat)round_off((vuint)magnitude - (112u << 23), 13);
    /* The last bit of 0.5 is worth float16's least subnormal. */
    vfloat subnormal = (vfloat)((vuint)((vfloat)magnitude + 0.5f) - 0x3F000000);
    vfloat special = (vfloat)(((magnitude > 0x7F800000) & 0x200) | 0x7C00);
    vfloat finite = vselect(magnitude < 113 << 23, subnormal, normal);
    vuint bits = (vuint)vselect(magnitude < 143 << 23, finite, special);
    return __builtin_convertvector(bits | ((vuint)v >> 16 & 0x8000), halves);
#endif
}

INLINE vfloat from_bfloat16(halves h) {
#if VECTOR_BYTES == 32
    return (vfloat)((vuint)_mm256_cvtepu16_epi32((__m128i)h) << 16);
#else
    return (vfloat)(__builtin_convertvector(h, vuint) << 16);
#endif
}

INLINE halves to_bfloat16(vfloat v) {
    /* Rounding could carry out of a NaN's payload. */
    vint sign = (vint)v & INT32_MIN;
    v = vselect(((vint)v ^ sign) > 0x7F800000, (vfloat)((vint)vsplat(NAN) | sign), v);
    return __builtin_convertvector(round_off((vuint)v, 16), halves);
}

/* `count` elements, at most LANES, with zeros after. */
INLINE vfloat load_halves(tarn_dtype type, const void *from, int64_t count) {
    halves h = {0};
    memcpy(&h, from, (size_t)count * 2);
    return type == TARN_FLOAT16 ? from_float16(h) : from_bfloat16(h);
}

INLINE void store_halves(tarn_dtype type, void *to, vfloat v, int64_t count) {
    halves h = type == TARN_FLOAT16 ? to_float16(v) : to_bfloat16(v);
    memcpy(to, &h, (size_t)count * 2);
}

void SIMD(widen_halves)(tarn_dtype type, const void *from, float *to, int64_t count);

#endif
