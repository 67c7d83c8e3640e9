/* Moves between lanes. Those inside a quad of 16 bytes are cheap on every instruction set. */
#ifndef TARN_BACKENDS_CPU_SIMD_POOL_SHUFFLE_H
#define TARN_BACKENDS_CPU_SIMD_POOL_SHUFFLE_H

#include "backends/cpu/simd/pool/combine.h"

/* In each quad: every other element of that quad of `a`, then of `b`. */
INLINE vfloat alternate(int64_t element_bytes, vfloat a, vfloat b, bool odd) {
#ifdef X86
    typedef uint16_t pairs __attribute__((vector_size(VECTOR_BYTES)));
    typedef long long bits __attribute__((vector_size(VECTOR_BYTES)));
    if (element_bytes == 4)
        return odd ? X86(shuffle_ps)(a, b, 0xDD) : X86(shuffle_ps)(a, b, 0x88);
    if (odd)
        return (vfloat)X86(packus_epi16)((bits)((pairs)a >> 8), (bits)((pairs)b >> 8));
    return (vfloat)X86(packus_epi16)((bits)((pairs)a & 0xFF), (bits)((pairs)b & 0xFF));
#else
    if (element_bytes == 4)
        return (vfloat){a[odd], a[2 + odd], b[odd], b[2 + odd]};
    vuint8 picked = {0};
    UNROLLED for (int i = 0; i < 8; i++) {
        picked[i] = ((vuint8)a)[2 * i + odd];
        picked[8 + i] = ((vuint8)b)[2 * i + odd];
    }
    return (vfloat)picked;
#endif
}

/* Every third float of three vectors, from `first` on. Three is prime to the lanes, so each has a
 * lane of its own until they are put in order. */
INLINE vfloat every_third(const vfloat *v, int first) {
    vint lanes = vlane_numbers(), order = (3 * lanes + first) % LANES;
#if VECTOR_BYTES == 32
    vfloat mixed = first == 0   ? _mm256_blend_ps(_mm256_blend_ps(v[0], v[1], 0x92), v[2], 0x24)
                   : first == 1 ? _mm256_blend_ps(_mm256_blend_ps(v[0], v[1], 0x24), v[2], 0x49)
                                : _mm256_blend_ps(_mm256_blend_ps(v[0], v[1], 0x49), v[2], 0x92);
#else
    vfloat mixed =
        vselect(lanes % 3 == first, v[0], vselect((LANES + lanes) % 3 == first, v[1], v[2]));
#endif
#if defined(__AVX512F__)
    return _mm512_permutexvar_ps((__m512i)order, mixed);
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(mixed, (__m256i)order);
#else
    return (vfloat){mixed[order[0]], mixed[order[1]], mixed[order[2]], mixed[order[3]]};
#endif
}

/* A tap at some stride is picked from that many vectors in a row, which it shares with the taps
 * before it: this is the first of them. */
INLINE int tap_leader(int stride, int tap) {
    return tap / stride * stride;
}

/* Every `stride`th element (1 to 4) of the vectors of the tap's leader, in an order that in_order
 * undoes. */
INLINE vfloat pick_strided(int64_t element_bytes, const vfloat *v, int stride, int tap) {
    if (stride == 1)
        return v[0];
    if (stride == 3)
        return every_third(v, tap % 3);
    vfloat low = alternate(element_bytes, v[0], v[1], tap & 1);
    if (stride == 2)
        return low;
    return alternate(element_bytes, low, alternate(element_bytes, v[2], v[3], tap & 1), tap & 2);
}

INLINE vfloat in_order(vfloat v, int stride) {
    if (stride % 2)
        return v;
#if defined(__AVX512F__)
    vint by_two = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    vint by_four = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return _mm512_permutexvar_ps((__m512i)(stride == 2 ? by_two : by_four), v);
#elif defined(__AVX2__)
    if (stride == 2)
        return (vfloat)_mm256_permute4x64_pd((__m256d)v, 0xD8);
    return _mm256_permutevar8x32_ps(v, (__m256i)(vint){0, 4, 1, 5, 2, 6, 3, 7});
#else
    return v;
#endif
}

/* Transposes the 4 by 4 floats that each quad of the four vectors holds. */
INLINE void transpose_quads(vfloat v[4]) {
    vfloat even_low = alternate(4, v[0], v[1], false), odd_low = alternate(4, v[0], v[1], true);
    vfloat even_high = alternate(4, v[2], v[3], false), odd_high = alternate(4, v[2], v[3], true);
    v[0] = alternate(4, even_low, even_high, false);
    v[1] = alternate(4, odd_low, odd_high, false);
    v[2] = alternate(4, even_low, even_high, true);
    v[3] = alternate(4, odd_low, odd_high, true);
}

/* Combines the quads, element by element, into the first. */
INLINE vfloat combine_quads(pool_op op, vfloat v) {
#if defined(__AVX512F__)
    v = combine(op, v, _mm512_shuffle_f32x4(v, v, 0x4E));
    return combine(op, v, _mm512_shuffle_f32x4(v, v, 0xB1));
#elif defined(__AVX2__)
    return combine(op, v, _mm256_permute2f128_ps(v, v, 1));
#else
    (void)op;
    return v;
#endif
}

/* Quad q lies at `x + places[4 * q]`. */
INLINE vfloat load_quads(const float *x, const int64_t *places) {
#if defined(__AVX512F__)
    __m512 v = _mm512_castps128_ps512(_mm_loadu_ps(x + places[0]));
    v = _mm512_insertf32x4(v, _mm_loadu_ps(x + places[4]), 1);
    v = _mm512_insertf32x4(v, _mm_loadu_ps(x + places[8]), 2);
    return _mm512_insertf32x4(v, _mm_loadu_ps(x + places[12]), 3);
#elif defined(__AVX2__)
    return _mm256_loadu2_m128(x + places[4], x + places[0]);
#else
    return vload(x + places[0]);
#endif
}

INLINE void store_quad(float *y, vfloat v, int q) {
#if defined(__AVX512F__)
    _mm_storeu_ps(y, q == 0   ? _mm512_castps512_ps128(v)
                     : q == 1 ? _mm512_extractf32x4_ps(v, 1)
                     : q == 2 ? _mm512_extractf32x4_ps(v, 2)
                              : _mm512_extractf32x4_ps(v, 3));
#elif defined(__AVX2__)
    _mm_storeu_ps(y, q ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
#else
    (void)q;
    vstore(y, v);
#endif
}

/* For one vector. Lanes with no row of their own repeat the last. */
INLINE void place_rows(int64_t *places, int64_t count, int64_t pitch) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) places[lane] =
        min_i64(lane, count - 1) * pitch;
}

/* Four floats of each row become four vectors, `width` floats apart. */
INLINE void four_to_lanes(const float *x, const int64_t *places, float *lanes, int64_t width) {
    vfloat v[4];
    UNROLLED for (int i = 0; i < 4; i++) v[i] = load_quads(x, places + i);
    transpose_quads(v);
    UNROLLED for (int i = 0; i < 4; i++) vstore(lanes + i * width, v[i]);
}

/* The reverse, which writes the rows in order. */
INLINE void four_to_rows(vfloat v[4], const int64_t *places, float *y) {
    transpose_quads(v);
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        store_quad(y + places[lane], v[lane % 4], lane / 4);
}

#endif
