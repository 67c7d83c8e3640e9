/* Integer dot products within each 32-bit lane. Sums wrap. */
#ifndef TARN_BACKENDS_CPU_SIMD_DOT_H
#define TARN_BACKENDS_CPU_SIMD_DOT_H

#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/support/cpu.h"

/* All but the first multiply four unsigned bytes by four signed ones. */
typedef enum dot_kind {
    DOT_WORDS, /* two int16 by two int16 */
    DOT_SPLIT, /* bytes that are widened in registers */
    /* AVX2 sums each pair of products in 16 bits, which is exact only for small operands. */
    DOT_PAIRS,
    /* One instruction: VNNI's, or NEON's, for which both operands are signed. */
    DOT_QUADS,
} dot_kind;

#if defined(__AVX512F__)
enum { HAS_PAIRS = true, SIGNED_QUADS = false, QUADS_FEATURE = CPU(AVX512_VNNI) };
#elif defined(__AVX2__)
enum { HAS_PAIRS = true, SIGNED_QUADS = false, QUADS_FEATURE = CPU(AVX_VNNI) };
#elif defined(__aarch64__)
enum { HAS_PAIRS = false, SIGNED_QUADS = true, QUADS_FEATURE = CPU(NEON_DOT) };
#else
enum { HAS_PAIRS = false, SIGNED_QUADS = false, QUADS_FEATURE = 0 };
#endif

static inline dot_kind best_byte_dot(const cpu_description *cpu) {
    return cpu->features & QUADS_FEATURE ? DOT_QUADS : HAS_PAIRS ? DOT_PAIRS : DOT_SPLIT;
}

/* Stops the compiler from regrouping a chain of sums, for which it lacks the registers. */
#if defined(__aarch64__)
#define KEEP_IN_REGISTER(v) __asm__("" : "+w"(v))
#elif defined(X86) && !defined(VNNI_DOT)
#define KEEP_IN_REGISTER(v) __asm__("" : "+v"(v))
#else
#define KEEP_IN_REGISTER(v) (void)(v)
#endif

/* Assembly, so that one copy of the kernels serves CPUs with the instruction and without. */
#if defined(__AVX512F__) && !defined(VNNI_DOT)
#define VNNI_DOT(sum, u, s) __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s))
#elif defined(__AVX2__) && !defined(VNNI_DOT)
#define VNNI_DOT(sum, u, s) __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(u), "x"(s))
#endif

/* This only tells the assembler. It stays in force, so it must cover whatever the build targets. */
#define ALLOW_NEWER_NEON ".arch armv8.6-a+fp16+sve2\n"

INLINE vint vadd_wrapping(vint a, vint b) {
    return (vint)((vuint)a + (vuint)b);
}

/* The same four bytes in each lane. As floats, which x86 spreads without using an arithmetic unit.
 */
INLINE vint vspread(const void *from) {
    int32_t item;
    memcpy(&item, from, sizeof item);
#if defined(__AVX2__)
    float bits;
    memcpy(&bits, &item, sizeof bits);
    vfloat v = X86(set1_ps)(bits);
    KEEP_IN_REGISTER(v);
    return (vint)v;
#else
    return (vint){0} + item;
#endif
}

INLINE vint multiply_words(vshort a, vshort b) {
#ifdef X86
    return (vint)X86(madd_epi16)((vraw)a, (vraw)b);
#elif defined(__aarch64__)
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    vint a_low = (vint)((vuint)a << 16) >> 16, b_low = (vint)((vuint)b << 16) >> 16;
    return a_low * b_low + ((vint)a >> 16) * ((vint)b >> 16);
#endif
}

/* Adds the two int16 of each lane. */
INLINE vint add_words(vushort v) {
    return multiply_words((vshort)v, (vshort){0} + 1);
}

/* Unsigned bytes by signed ones, summed in pairs. No pair's sum may leave the range of int16. */
INLINE vushort multiply_pairs(vint u, vint s) {
#if defined(__AVX2__)
    return (vushort)X86(maddubs_epi16)((vraw)u, (vraw)s);
#else
    return (vushort)(even_unsigned(u) * even_signed(s) + odd_unsigned(u) * odd_signed(s));
#endif
}

INLINE vint add_dot(const dot_kind kind, vint sum, vint u, vint s) {
    if (kind == DOT_WORDS) {
        sum = vadd_wrapping(sum, multiply_words((vshort)u, (vshort)s));
    } else if (kind == DOT_SPLIT) {
        sum = vadd_wrapping(sum, multiply_words(even_unsigned(u), even_signed(s)) +
                                     multiply_words(odd_unsigned(u), odd_signed(s)));
    } else if (kind == DOT_PAIRS) {
        sum = vadd_wrapping(sum, add_words(multiply_pairs(u, s)));
    } else {
#if defined(__aarch64__)
        __asm__(ALLOW_NEWER_NEON "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(u), "w"(s));
#elif defined(__AVX2__)
        VNNI_DOT(sum, u, s);
#endif
    }
    KEEP_IN_REGISTER(sum);
    return sum;
}

#endif
