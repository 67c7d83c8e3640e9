/* Put before each file of the AVX-512 copy by TARN_EMULATE_AVX512, which compiles it for AVX2. GCC
 * splits the wide vectors, and SIMDe stands in for the intrinsics. */
#ifndef TARN_TESTS_EMULATED_AVX512_H
#define TARN_TESTS_EMULATED_AVX512_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>

/* Those that SIMDe 0.7 lacks. */

static inline __m512 emulated_maskz_loadu_ps(__mmask16 mask, const void *from) {
    __m512 v = {0};
    for (int i = 0; i < 16; i++) {
        if (mask >> i & 1)
            __builtin_memcpy((char *)&v + 4 * i, (const char *)from + 4 * i, 4);
    }
    return v;
}

static inline void emulated_mask_storeu_ps(void *to, __mmask16 mask, __m512 v) {
    for (int i = 0; i < 16; i++) {
        if (mask >> i & 1)
            __builtin_memcpy((char *)to + 4 * i, (const char *)&v + 4 * i, 4);
    }
}

static inline __m512 emulated_cvtph_ps(__m256i halves) {
    __m256 parts[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                      _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
    __m512 v;
    __builtin_memcpy(&v, parts, sizeof v);
    return v;
}

static inline __m256i emulated_cvtps_ph(__m512 v) {
    __m256 parts[2];
    __builtin_memcpy(parts, &v, sizeof v);
    return _mm256_set_m128i(_mm256_cvtps_ph(parts[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(parts[0], _MM_FROUND_TO_NEAREST_INT));
}

static inline __m512i emulated_cvtepu8_epi32(__m128i bytes) {
    __m256i parts[] = {_mm256_cvtepu8_epi32(bytes), _mm256_cvtepu8_epi32(_mm_srli_si128(bytes, 8))};
    __m512i v;
    __builtin_memcpy(&v, parts, sizeof v);
    return v;
}

static inline __m512i emulated_cvtps_epi32(__m512 v) {
    __m256 parts[2];
    __builtin_memcpy(parts, &v, sizeof v);
    __m256i whole[] = {_mm256_cvtps_epi32(parts[0]), _mm256_cvtps_epi32(parts[1])};
    __m512i result;
    __builtin_memcpy(&result, whole, sizeof result);
    return result;
}

#undef _mm512_madd_epi16
#undef _mm512_shuffle_f32x4
#define _mm512_maskz_loadu_ps emulated_maskz_loadu_ps
#define _mm512_mask_storeu_ps emulated_mask_storeu_ps
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_shuffle_f32x4 simde_mm512_shuffle_f32x4
#define _mm512_cvtepu8_epi32 emulated_cvtepu8_epi32
#define _mm512_cvtps_epi32 emulated_cvtps_epi32
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph(v, nearest) emulated_cvtps_ph(v)

#define __AVX512F__ 1

#endif
