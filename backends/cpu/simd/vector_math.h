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

/* For n in [-126, 127]. */
INLINE vfloat vpower_of_two(vint n) {
    return (vfloat)(((vbits)n + 127) << 23);
}

/* x + sign * whole * ln 2, with ln 2 in two parts: the first is short, so its product is exact. */
INLINE vfloat vplus_ln2_times(vfloat x, vfloat whole, float sign) {
    const float high = 0x1.63p-1f, low = (float)(M_LN2 - 0x1.63p-1);
    return vfma(whole, vsplat(sign * low), vfma(whole, vsplat(sign * high), x));
}

/* Writes exp(x) as 2^n * (1 + result). */
INLINE vfloat vexp_split(vfloat x, vint *n) {
    static const float taylor[] = {1 / 5040.f, 1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1};
    /* Adding this rounds to a whole number, and leaves that number in the low bits. */
    const float rounder = 0x1.8p23f;
    vfloat shifted = vfma(x, vsplat((float)M_LOG2E), vsplat(rounder)), whole = shifted - rounder;
    *n = ((vint)shifted & 0x7FFFFF) - 0x400000;
    vfloat r = vplus_ln2_times(x, whole, -1);
    return r * vpolynomial(r, taylor, 7);
}

INLINE vfloat vexp(vfloat x) {
    /* A product that underflows is very slow on some CPUs, and masks make such inputs common. */
    vint vanishes = x < -104;
    vint n;
    vfloat fraction = vexp_split((vfloat)((vint)vmin(vsplat(89), x) & ~vanishes), &n) + 1;
    vfloat y = fraction * vpower_of_two(n >> 1) * vpower_of_two(n - (n >> 1));
    return (vfloat)((vint)y & ~vanishes);
}

/* exp(x) - 1, for x that is not positive. */
INLINE vfloat vexpm1_negative(vfloat x) {
    vint n;
    vfloat fraction = vexp_split(vmax(vsplat(-20), x), &n), power = vpower_of_two(n);
    return vfma(fraction, power, power - 1);
}

/* log(1 + u) for u in [-0.5, 1], as 2 atanh(u / (2 + u)). */
INLINE vfloat vlog1p_small(vfloat u) {
    static const float taylor[] = {2 / 13.f, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f, 2};
    vfloat s = u / (u + 2);
    return s * vpolynomial(s * s, taylor, 7);
}

INLINE vfloat vlog(vfloat x) {
    vint subnormal = x < 0x1p-126f;
    vint bits = (vint)vabs(vselect(subnormal, x * 0x1p24f, x));
    /* Counting from the bits of 0.75 puts the fraction in [0.75, 1.5). */
    vint from_base = bits - 0x3F400000;
    vfloat fraction = (vfloat)((from_base & 0x7FFFFF) + 0x3F400000);
    vfloat exponent = __builtin_convertvector((from_base >> 23) - (subnormal & 24), vfloat);
    vfloat y = vfma(exponent, vsplat((float)M_LN2), vlog1p_small(fraction - 1));
    y = vselect(x == 0, vsplat(-INFINITY), vselect(x < INFINITY, y, x));
    return vselect(x < 0, vsplat(NAN), y);
}

INLINE vfloat vsigmoid(vfloat x) {
    vfloat e = vexp(-vabs(x));
    return vselect(x < 0, e, vsplat(1)) / (e + 1);
}

/* exp(x) as a fraction and a power of two, for x within +-87. It needs none of vexp's care. */
INLINE vfloat vexp_parts(vfloat x, vfloat *power) {
    /* A minimax fit of exp(r) for |r| up to ln(2) / 2, good to 1e-7. */
    static const float fit[] = {0.00829030621f, 0.0418979761f, 0.166676366f,
                                0.499991492f,   0.999999707f,  1};
    /* As in vexp_split, but the low bits come out as a float's exponent. */
    const float rounder = 0x1.8p23f + 127;
    vfloat shifted = vfma(x, vsplat((float)M_LOG2E), vsplat(rounder));
    *power = (vfloat)((vbits)shifted << 23);
    return vpolynomial(vplus_ln2_times(x, shifted - rounder, -1), fit, 6);
}

INLINE vfloat vexp_moderate(vfloat x) {
    vfloat power, fraction = vexp_parts(x, &power);
    return fraction * power;
}

/* x * sigmoid(gate). */
INLINE vfloat vgated(vfloat x, vfloat gate) {
    if (__builtin_expect(vany(gate < -80), false))
        return x * vsigmoid(gate);
    vfloat power, fraction = vexp_parts(-vmin(vsplat(30), gate), &power);
    return x / vfma(fraction, power, vsplat(1));
}

INLINE vfloat vtanh(vfloat x) {
    vfloat e = vexpm1_negative(-2 * vabs(x));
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
    vfloat exponent = -x * x;
    if (__builtin_expect(vany(exponent < -80), false))
        return t * vpolynomial(t, fit, 9) * vexp(exponent);
    return t * vpolynomial(t, fit, 9) * vexp_moderate(exponent);
}

INLINE vfloat verf(vfloat x) {
    static const float taylor[] = {-1 / 1320.f, 1 / 216.f, -1 / 42.f, 1 / 10.f, -1 / 3.f, 1};
    vfloat near_zero = x * (float)M_2_SQRTPI * vpolynomial(x * x, taylor, 6);
    return vselect(vabs(x) < 0.5f, near_zero, vcopysign(1 - verfc_abs(x), x));
}

#endif
