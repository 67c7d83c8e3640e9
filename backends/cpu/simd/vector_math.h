/* Elementary functions on vectors, good to a few units in the last place. All keep NaN. */
#ifndef TARN_BACKENDS_CPU_SIMD_VECTOR_MATH_H
#define TARN_BACKENDS_CPU_SIMD_VECTOR_MATH_H

#include "backends/cpu/simd/vector.h"

#include <math.h>

typedef uint32_t vbits __attribute__((vector_size(VECTOR_BYTES)));

INLINE vfloat vabs(vfloat x) {
    return (vfloat)((vint)x & INT32_MAX);
}

INLINE vint vis_nan(vfloat x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}

INLINE vint veither_nan(vfloat a, vfloat b) {
#if VECTOR_BYTES == 32
    return (vint)_mm256_cmp_ps(a, b, _CMP_UNORD_Q);
#else
    return vis_nan(a) | vis_nan(b);
#endif
}

INLINE vfloat vcopysign(vfloat magnitude, vfloat sign) {
    return (vfloat)(((vint)magnitude & INT32_MAX) | ((vint)sign & INT32_MIN));
}

/* `high` wins if the bounds cross. */
INLINE vfloat vclamp(vfloat x, float low, float high) {
    return vmin(vsplat(high), vmax(vsplat(low), x));
}

INLINE vfloat vsqrt(vfloat x) {
#ifdef X86
    return X86(sqrt_ps)(x);
#else
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

/* To the nearest whole number, with ties to even. */
INLINE vfloat vround(vfloat x) {
    vfloat size = vabs(x);
    return vselect(size < 0x1p23f, vcopysign(size + 0x1p23f - 0x1p23f, x), x);
}

/* The highest power's coefficient comes first. */
INLINE vfloat vpolynomial(vfloat x, const float *coefficients, int count) {
    vfloat sum = vsplat(coefficients[0]);
#pragma GCC unroll 16
    for (int i = 1; i < count; i++)
        sum = vfma(sum, x, vsplat(coefficients[i]));
    return sum;
}

/* For a term that is added to about 1. A product that underflows is very slow on some CPUs. */
INLINE vfloat vsquare_or_zero(vfloat x) {
    x = (vfloat)((vint)x & ~(vabs(x) < 0x1p-30f));
    return x * x;
}

/* x + sign * whole * ln 2, with ln 2 in two parts: the first is short, so its product is exact. */
INLINE vfloat vplus_ln2_times(vfloat x, vfloat whole, float sign) {
    const float high = 0x1.63p-1f, low = (float)(M_LN2 - 0x1.63p-1);
    return vfma(whole, vsplat(sign * low), vfma(whole, vsplat(sign * high), x));
}

/* Writes exp(x) as exp(result) * 2^n, and gives 2^(n + lift) as `*power`. That is 0 for an exponent
 * of -127 and infinity for 128, and x must not lead beyond those. */
INLINE vfloat vexp_split(vfloat x, int lift, vfloat *power) {
    /* Adding this rounds to a whole number, and leaves a float's exponent in the low bits. */
    const float rounder = 0x1.8p23f + (float)(127 + lift);
    vfloat shifted = vfma(x, vsplat((float)M_LOG2E), vsplat(rounder));
    *power = (vfloat)((vbits)shifted << 23);
    return vplus_ln2_times(x, shifted - rounder, -1);
}

/* scale * exp(r), for |r| up to ln(2) / 2 and a constant power of two. */
INLINE vfloat vexp_fraction(vfloat r, float scale) {
    /* A minimax fit, good to 1e-7. */
    const float fit[] = {0.00829030621f * scale, 0.0418979761f * scale, 0.166676366f * scale,
                         0.499991492f * scale,   0.999999707f * scale,  scale};
    return vpolynomial(r, fit, 6);
}

/* For x within +-87. */
INLINE vfloat vexp_moderate(vfloat x) {
    vfloat power, r = vexp_split(x, 0, &power);
    return vexp_fraction(r, 1) * power;
}

/* Here a power that is lifted by 32 is exactly 0, so the inputs of masks cause no underflow. */
#define VANISHING (-110.2f)

/* For x up to 65. */
INLINE vfloat vexp_below(vfloat x) {
    vfloat power, r = vexp_split(vmax(vsplat(VANISHING), x), 32, &power);
    return vexp_fraction(r, 0x1p-32f) * power;
}

/* Halves a power of two, or even infinity, that many times in the lanes of the mask. */
INLINE vfloat vlowered(vfloat power, vint mask, int times) {
    return (vfloat)((vbits)power - ((vbits)mask & (uint32_t)times << 23));
}

INLINE vfloat vexp(vfloat x) {
#if defined(__AVX512F__) && !defined(SIMDE_VERSION)
    const float rounder = 0x1.8p23f;
    x = vclamp(x, VANISHING, 89);
    vfloat whole = vfma(x, vsplat((float)M_LOG2E), vsplat(rounder)) - rounder;
    return _mm512_scalef_ps(vexp_fraction(vplus_ln2_times(x, whole, -1), 1), whole);
#else
    vfloat power, r = vexp_split(vclamp(x, VANISHING, 89), 32, &power);
    vint large = x > 0;
    return vexp_fraction(r, 1) * vlowered(power, large, 64) * vlowered(vsplat(0x1p32f), ~large, 64);
#endif
}

/* exp(r) - 1, for |r| up to ln(2) / 2. */
INLINE vfloat vexpm1_fraction(vfloat r) {
    /* A minimax fit of (exp(r) - 1 - r) / r^2. */
    static const float fit[] = {0.00138825072f, 0.00836659577f, 0.0416672023f, 0.166665431f,
                                0.499999981f};
    return vfma(r * vpolynomial(r, fit, 5), r, r);
}

/* For x that is not positive. */
INLINE vfloat vexpm1_negative(vfloat x) {
    vfloat power, r = vexp_split(vmax(vsplat(-20), x), 0, &power);
    return vfma(vexpm1_fraction(r), power, power - 1);
}

INLINE vfloat vexpm1(vfloat x) {
    vfloat power, r = vexp_split(vclamp(x, -20, 89), 0, &power);
    /* The last power of two is past the range. There the 1 no longer counts. */
    vint large = x > 64;
    power = vlowered(power, large, 1);
    return vcopysign(vfma(vexpm1_fraction(r), power, power - 1) * vlowered(vsplat(2), ~large, 1),
                     x);
}

/* log(1 + u) for u in [-0.5, 1], as 2 atanh(u / (2 + u)). */
INLINE vfloat vlog1p_small(vfloat u) {
    static const float taylor[] = {2 / 13.f, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f};
    vfloat s = u / (u + 2), square = vsquare_or_zero(s);
    /* 2s is u - su, which keeps a tiny u whole. */
    return vfma(s, vfma(square, vpolynomial(square, taylor, 6), -u), u);
}

/* Writes the size of a finite x other than 0 as result * 2^exponent, with a result near 1. */
INLINE vfloat vlog_split(vfloat x, vfloat *exponent) {
    vint bits = (vint)vabs(x), subnormal = bits < 0x800000;
    /* A subnormal's bits count its units. Converting them avoids arithmetic on it. */
    bits = (vint)vselect(subnormal, vto_float(bits), (vfloat)bits);
    /* Counting from the bits of 0.75 puts the fraction in [0.75, 1.5). */
    vint from_base = bits - 0x3F400000;
    *exponent = vto_float((from_base >> 23) - (subnormal & 149));
    return (vfloat)((from_base & 0x7FFFFF) + 0x3F400000);
}

INLINE vfloat vlog(vfloat x) {
    vfloat exponent, fraction = vlog_split(x, &exponent);
    vfloat y = vfma(exponent, vsplat((float)M_LN2), vlog1p_small(fraction - 1));
    y = vselect(x == 0, vsplat(-INFINITY), vselect(x < INFINITY, y, x));
    return vselect(x < 0, vsplat(NAN), y);
}

/* The quotient makes up for what the sum loses. */
INLINE vfloat vlog1p(vfloat x) {
    vfloat sum = 1 + x, y = vlog(sum);
    return vcopysign(vselect(vabs(y) < INFINITY, y + (x - (sum - 1)) / sum, y), x);
}

/* 2^-33 / sigmoid(x), which is finite while the sigmoid is above 0, and infinite soon after. */
INLINE vfloat vsigmoid_divisor(vfloat x) {
    vfloat power, r = vexp_split(vclamp(-x, -30, 111.6f), -33, &power);
    return vfma(vexp_fraction(r, 1), power, vsplat(0x1p-33f));
}

INLINE vfloat vsigmoid(vfloat x) {
    return 0x1p-33f / vsigmoid_divisor(x);
}

/* x * sigmoid(gate). */
INLINE vfloat vgated(vfloat x, vfloat gate) {
    return x * vsigmoid(gate);
}

/* From e = exp(-2|x|) - 1. Where one step takes off ln 2 too roughly, e is nearly -1 anyway. */
INLINE vfloat vtanh(vfloat x) {
    /* That of vexpm1_fraction, for (exp(-2r) - 1) / r. */
    static const float fit[] = {0.0888480461f, -0.267731065f, 0.666675237f,
                                -1.33332345f,  1.99999992f,   -2};
    const float rounder = 0x1.8p23f + 127;
    vfloat size = vmin(vsplat(10), vabs(x));
    vfloat shifted = vfma(size, vsplat((float)(-2 * M_LOG2E)), vsplat(rounder));
    vfloat r = vfma(shifted - rounder, vsplat((float)(M_LN2 / 2)), size);
    vfloat power = (vfloat)((vbits)shifted << 23);
    vfloat e = vfma(r * vpolynomial(r, fit, 6), power, power - 1);
    return vcopysign(e / (e + 2), x);
}

/* sin(x), or cos(x). Whole half-turns are taken off in double precision, while that is exact. */
INLINE vfloat vsine(vfloat x, bool cosine) {
    if (__builtin_expect(vany(~(vabs(x) < 0x1p20f)), false)) {
        for (int i = 0; i < LANES; i++)
            x[i] = cosine ? cosf(x[i]) : sinf(x[i]);
        return x;
    }
    typedef double vwide __attribute__((vector_size(2 * VECTOR_BYTES)));
    static const float taylor[] = {1 / 6227020800.f, -1 / 39916800.f, 1 / 362880.f,
                                   -1 / 5040.f,      1 / 120.f,       -1 / 6.f};
    const double pi_high = 0x1.921fb54p1, pi_low = 0x1.10b4611a62633p-29;
    const float rounder = 0x1.8p23f, lead = cosine ? 0.5f : 0;
    vfloat shifted = vfma(x, vsplat((float)M_1_PI), vsplat(lead)) + rounder;
    vwide turns = __builtin_convertvector(shifted - rounder - lead, vwide);
    vfloat r = __builtin_convertvector(
        __builtin_convertvector(x, vwide) - turns * pi_high - turns * pi_low, vfloat);
    vfloat y = vcopysign(vfma(r * r * r, vpolynomial(r * r, taylor, 6), r), r);
    return (vfloat)((vbits)vclamp(y, -1, 1) ^ (vbits)shifted << 31);
}

/* erfc(|x|) */
INLINE vfloat verfc_abs(vfloat x) {
    /* A least-squares fit of erfc(x) exp(x^2) / t, in relative error, for x in [0, 11]. */
    static const float fit[] = {-0.0602441803f, 0.290088803f,   -0.498118997f,
                                0.289938688f,   -0.0343411155f, 0.20574151f,
                                0.242387757f,   0.282465756f,   0.282081723f};
    vfloat t = 2 / (vabs(x) + 2);
    return t * vpolynomial(t, fit, 9) * vexp_below(-x * x);
}

INLINE vfloat verf(vfloat x) {
    static const float taylor[] = {-1 / 1320.f, 1 / 216.f, -1 / 42.f, 1 / 10.f, -1 / 3.f, 1};
    vfloat near_zero = x * (float)M_2_SQRTPI * vpolynomial(x * x, taylor, 6);
    return vselect(vabs(x) < 0.5f, near_zero, vcopysign(1 - verfc_abs(x), x));
}

#endif
