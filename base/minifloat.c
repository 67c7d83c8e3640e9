#include "base/minifloat.h"

#include <math.h>
#include <string.h>

typedef struct format {
    int mantissa_bits;
    int bias;
    uint32_t sign;
    uint32_t largest;  /* the code of the largest finite number */
    uint32_t infinity; /* 0 if there is none */
    uint32_t nan;      /* equal to `sign` where NaN takes the place of -0; 0 if there is none */
} format;

static const format formats[DTYPE_COUNT] = {
    [TARN_FLOAT16] = {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00},
    [TARN_BFLOAT16] = {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0},
    [TARN_FLOAT8E4M3FN] = {3, 7, 0x80, 0x7E, 0, 0x7F},
    [TARN_FLOAT8E4M3FNUZ] = {3, 8, 0x80, 0x7F, 0, 0x80},
    [TARN_FLOAT8E5M2] = {2, 15, 0x80, 0x7B, 0x7C, 0x7E},
    [TARN_FLOAT8E5M2FNUZ] = {2, 16, 0x80, 0x7F, 0, 0x80},
    [TARN_FLOAT6E2M3] = {3, 1, 0x20, 0x1F, 0, 0},
    [TARN_FLOAT6E3M2] = {2, 3, 0x20, 0x1F, 0, 0},
    [TARN_FLOAT4E2M1] = {1, 1, 0x8, 0x7, 0, 0},
};

enum { POWER_BIAS = 127, POWER_LARGEST = 254, POWER_NAN = 255 };

static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

double minifloat_decode(tarn_dtype type, uint32_t bits) {
    if (type == TARN_FLOAT8E8M0)
        return bits == POWER_NAN ? NAN : power_of_two((int)bits - POWER_BIAS);
    const format *f = &formats[type];
    if (bits == f->nan && f->nan == f->sign)
        return NAN;
    uint32_t code = bits & (f->sign - 1), one = 1u << f->mantissa_bits;
    int exponent = (int)(code >> f->mantissa_bits);
    double x;
    if (code > f->largest)
        x = code == f->infinity ? INFINITY : NAN;
    else if (exponent)
        x = (one + code % one) * power_of_two(exponent - f->bias - f->mantissa_bits);
    else
        x = code * power_of_two(1 - f->bias - f->mantissa_bits);
    return bits & f->sign ? -x : x;
}

static uint32_t encode_power(double x, cast_rules rules) {
    x = fabs(x);
    if (isnan(x))
        return POWER_NAN;
    if (x > power_of_two(POWER_LARGEST - POWER_BIAS))
        return rules.overflow ? POWER_NAN : POWER_LARGEST;
    if (x < power_of_two(-POWER_BIAS))
        return rules.overflow ? POWER_NAN : 0;
    int exponent = ilogb(x);
    double fraction = x / power_of_two(exponent);
    bool up = rules.rounding == ROUND_UP ? fraction > 1
                                         : rules.rounding == ROUND_NEAREST && fraction >= 1.5;
    return (uint32_t)(exponent + up + POWER_BIAS);
}

/* The nearest code for a magnitude, ties to even; past `largest` if it is out of range. */
static uint32_t nearest_code(const format *f, double x) {
    if (x >= 0x1p200)
        return UINT32_MAX;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int exponent = (int)(bits >> 52) - 1023, lowest = 1 - f->bias;
    if (exponent < lowest)
        exponent = lowest;
    /* Adding 2^52 rounds to an integer. A carry out of the mantissa lands in the exponent. */
    double steps = (x * power_of_two(f->mantissa_bits - exponent) + 0x1p52) - 0x1p52;
    return ((uint32_t)(exponent - lowest) << f->mantissa_bits) + (uint32_t)steps;
}

uint32_t minifloat_encode(tarn_dtype type, double x, cast_rules rules) {
    if (type == TARN_FLOAT8E8M0)
        return encode_power(x, rules);
    const format *f = &formats[type];
    uint32_t sign = signbit(x) ? f->sign : 0;
    if (isnan(x))
        return f->nan ? f->nan | sign : sign ^ f->sign;
    uint32_t code = nearest_code(f, fabs(x));
    if (code > f->largest) {
        bool saturate = !f->nan || (dtype_bits(type) == 8 && !rules.overflow);
        code = saturate ? f->largest : f->infinity ? f->infinity : f->nan;
    }
    return code == 0 && f->nan == f->sign ? 0 : code | sign;
}
