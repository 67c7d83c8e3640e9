/* Between vectors and int8 or uint8 elements. */
#ifndef TARN_BACKENDS_CPU_SIMD_BYTES_H
#define TARN_BACKENDS_CPU_SIMD_BYTES_H

#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/quantization.h"

typedef uint8_t vbytes __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vushort __attribute__((vector_size(VECTOR_BYTES)));
typedef long long vraw __attribute__((vector_size(VECTOR_BYTES))); /* for x86's intrinsics */

/* Flipping this bit turns an int8 into the uint8 that is 128 more, so one loop reads both. */
static inline int sign_flip(tarn_dtype type) {
    return type == TARN_INT8 ? 0x80 : 0;
}

/* For at most a vector's bytes. It makes no call, and is one move if `count` is a constant. */
INLINE void copy_few(void *to, const void *from, int64_t count) {
    int64_t done = 0;
    UNROLLED for (int piece = VECTOR_BYTES; piece; piece /= 2) {
        if (count & piece) {
            memcpy((char *)to + done, (const char *)from + done, (size_t)piece);
            done += piece;
        }
    }
}

/* `count` bytes, at most LANES, as unsigned numbers. */
INLINE vint load_bytes(const uint8_t *from, int64_t count) {
    typedef uint8_t lane_bytes __attribute__((vector_size(LANES)));
    lane_bytes bytes = {0};
    memcpy(&bytes, from, (size_t)count);
#if VECTOR_BYTES == 64
    return (vint)_mm512_cvtepu8_epi32((__m128i)bytes);
#elif VECTOR_BYTES == 32
    return (vint)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes));
#else
    /* GCC converts lane by lane unless each step only doubles or halves the width. */
    typedef int16_t lane_shorts __attribute__((vector_size(2 * LANES)));
    return __builtin_convertvector(__builtin_convertvector(bytes, lane_shorts), vint);
#endif
}

/* The first and the second byte of each 16 bits, widened. */
INLINE vshort even_unsigned(vint v) {
    return (vshort)v & 0xFF;
}

INLINE vshort odd_unsigned(vint v) {
    return (vshort)((vushort)v >> 8);
}

INLINE vshort even_signed(vint v) {
    return (vshort)((vushort)v << 8) >> 8;
}

INLINE vshort odd_signed(vint v) {
    return (vshort)v >> 8;
}

/* A zero point, and the bounds of a scaled number before that is added. They are whole numbers. */
typedef struct byte_range {
    int zero;
    float lowest, highest;
    int flip;
} byte_range;

static inline byte_range byte_range_of(tarn_dtype type, int zero) {
    int lowest = -sign_flip(type) - zero;
    return (byte_range){zero, (float)lowest, (float)(lowest + UINT8_MAX), sign_flip(type)};
}

/* The range for numbers that are first clamped to these bounds. */
static inline byte_range byte_range_within(byte_range r, float low, float high, float scale) {
    return (byte_range){r.zero, fminf(fmaxf(rintf(low / scale), r.lowest), r.highest),
                        fmaxf(fminf(rintf(high / scale), r.highest), r.lowest), r.flip};
}

/* A byte_range in registers. Bytes are made as if they were unsigned, and then flipped. */
typedef struct byte_rounder {
    vfloat lowest, highest;
    vshort zero;
    vbytes least, flip;
} byte_rounder;

INLINE byte_rounder byte_rounder_of(byte_range r) {
    int16_t zero = (int16_t)(r.zero + r.flip);
    return (byte_rounder){vsplat(r.lowest), vsplat(r.highest), (vshort){0} + zero,
                          (vbytes){0} + (uint8_t)((int)r.lowest + zero),
                          (vbytes){0} + (uint8_t)r.flip};
}

/* To the nearest, and ties to even. */
INLINE vint vto_int(vfloat v) {
#ifdef X86
    return (vint)X86(cvtps_epi32)(v);
#elif defined(__aarch64__)
    return vcvtnq_s32_f32(v);
#else
    return (vint)(v + 0x1.8p23f) - (vint)vsplat(0x1.8p23f);
#endif
}

/* quantized_value for four vectors. */
INLINE vbytes round_to_bytes(const byte_rounder *r, const vfloat *scaled) {
    vint whole[4];
#ifdef X86
    /* Packing saturates, and NaN becomes the least integer. It works within each 16 bytes. */
    UNROLLED for (int v = 0; v < 4; v++) whole[v] = vto_int(vmin(r->highest, scaled[v]));
    vraw first = X86(adds_epi16)(X86(packs_epi32)((vraw)whole[0], (vraw)whole[1]), (vraw)r->zero);
    vraw second = X86(adds_epi16)(X86(packs_epi32)((vraw)whole[2], (vraw)whole[3]), (vraw)r->zero);
    vint mixed = (vint)X86(max_epu8)(X86(packus_epi16)(first, second), (vraw)r->least);
    vint lane = vlane_numbers();
    return (vbytes)vpermute(mixed, lane % (LANES / 4) * 4 + lane / (LANES / 4)) ^ r->flip;
#else
    UNROLLED for (int v = 0; v < 4; v++) whole[v] =
        vto_int(vmin(vmax(scaled[v], r->lowest), r->highest));
    vbytes bytes;
#ifdef __aarch64__
    bytes = vuzp1q_u8((vbytes)vuzp1q_u16((vushort)whole[0], (vushort)whole[1]),
                      (vbytes)vuzp1q_u16((vushort)whole[2], (vushort)whole[3]));
#else
    for (int i = 0; i < VECTOR_BYTES; i++)
        bytes[i] = (uint8_t)whole[i / LANES][i % LANES];
#endif
    return (bytes + (uint8_t)r->zero[0]) ^ r->flip;
#endif
}

/* Writes `count` bytes to `y`. The expression gives the scaled numbers of the vector that starts at
 * element `i` and has `n` lanes. */
#define QUANTIZE_SPAN(y, count, rounder, ...)                                                      \
    for (int64_t start = 0, span_end = (count); start < span_end; start += VECTOR_BYTES) {         \
        vfloat four[4] = {0};                                                                      \
        if (start + VECTOR_BYTES <= span_end) {                                                    \
            UNROLLED for (int v = 0; v < 4; v++) {                                                 \
                const int64_t i = start + v * LANES, n = LANES;                                    \
                four[v] = (__VA_ARGS__);                                                           \
            }                                                                                      \
            vstore((y) + start, (vfloat)round_to_bytes(rounder, four));                            \
            continue;                                                                              \
        }                                                                                          \
        vfloat rest[4] = {0};                                                                      \
        for (int64_t i = start; i < span_end; i += LANES) {                                        \
            const int64_t n = min_i64(LANES, span_end - i);                                        \
            rest[(i - start) / LANES] = (__VA_ARGS__);                                             \
        }                                                                                          \
        vbytes last = round_to_bytes(rounder, rest);                                               \
        copy_few((y) + start, &last, (span_end - start) & (VECTOR_BYTES - 1));                     \
    }

#endif
