/* Vectors of this compilation's width, in GCC's vector extensions. The build defines SIMD_ISA. */
#ifndef TARN_BACKENDS_CPU_SIMD_VECTOR_H
#define TARN_BACKENDS_CPU_SIMD_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Every external name in simd/ goes through this, as the folder is linked several times. */
#define SIMD(name) SIMD_EXPAND(name, SIMD_ISA)
#define SIMD_EXPAND(name, isa) SIMD_PASTE(name, isa)
#define SIMD_PASTE(name, isa) name##_##isa

/* For a generic body that constant arguments specialise. */
#define INLINE static inline __attribute__((always_inline))

/* Before a loop of constant length, so that its arrays can live in registers. */
#define UNROLLED _Pragma("GCC unroll 32")

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define X86(name) _mm_##name
#else
#define VECTOR_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

#define LANES (VECTOR_BYTES / 4)

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES))); /* also a comparison's mask */
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));

/* Loads and stores take any alignment. */
INLINE vfloat vload(const void *from) {
    vfloat v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void vstore(void *to, vfloat v) {
    memcpy(to, &v, sizeof v);
}

INLINE vfloat vsplat(float x) {
    return x - (vfloat){0};
}

INLINE vint vload_int(const void *from) {
    return (vint)vload(from);
}

INLINE vfloat vto_float(vint v) {
    return __builtin_convertvector(v, vfloat);
}

INLINE vint vlane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vint)vload(numbers);
}

/* The first `count` lanes, at most LANES, with zeros after. No other memory is touched. */
INLINE vfloat vload_part(const void *from, int64_t count) {
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)(vlane_numbers() < (int32_t)count));
#else
    vfloat v = {0};
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
#endif
}

INLINE void vstore_part(void *to, vfloat v, int64_t count) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), v);
#else
    /* AVX2's masked store is very slow on AMD. */
    float lanes[LANES];
    vstore(lanes, v);
    int64_t done = 0;
#pragma GCC unroll 4
    for (int piece = LANES; piece; piece /= 2) {
        if (count & piece) {
            memcpy((float *)to + done, lanes + done, (size_t)piece * sizeof(float));
            done += piece;
        }
    }
#endif
}

INLINE vfloat vselect(vint mask, vfloat yes, vfloat no) {
#if VECTOR_BYTES == 32
    return _mm256_blendv_ps(no, yes, (vfloat)mask);
#else
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
#endif
}

/* a > b ? a : b, and a < b ? a : b. So a NaN in `b` is kept, and one in `a` is lost. */
INLINE vfloat vmax(vfloat a, vfloat b) {
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return vselect(a > b, a, b);
#endif
}

INLINE vfloat vmin(vfloat a, vfloat b) {
#ifdef X86
    return X86(min_ps)(a, b);
#else
    return vselect(a < b, a, b);
#endif
}

/* Lane i becomes v[from[i]]. */
INLINE vint vpermute(vint v, vint from) {
#if defined(__AVX512F__)
    return (vint)_mm512_permutexvar_epi32((__m512i)from, (__m512i)v);
#elif defined(__AVX2__)
    return (vint)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)from);
#else
    return (vint){v[from[0]], v[from[1]], v[from[2]], v[from[3]]};
#endif
}

INLINE vint vmax_int(vint a, vint b) {
#ifdef __AVX2__
    typedef long long raw __attribute__((vector_size(VECTOR_BYTES)));
    return (vint)X86(max_epi32)((raw)a, (raw)b);
#else
    return (vint)vselect(a > b, (vfloat)a, (vfloat)b);
#endif
}

/* a * b + c, fused where the instruction set can. */
INLINE vfloat vfma(vfloat a, vfloat b, vfloat c) {
#if defined(__AVX2__)
    return X86(fmadd_ps)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

INLINE bool vany(vint mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(X86)
    return X86(movemask_ps)((vfloat)mask);
#else
    return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}

INLINE float vsum(vfloat v) {
    typedef float quad __attribute__((vector_size(16)));
    quad parts[LANES / 4];
    vstore(parts, v);
    for (int i = 1; i < LANES / 4; i++)
        parts[0] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

#endif
