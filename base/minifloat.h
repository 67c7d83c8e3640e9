/* Floating-point formats of 16 bits and fewer. */
#ifndef TARN_BASE_MINIFLOAT_H
#define TARN_BASE_MINIFLOAT_H

#include "base/dtype.h"

/* How to reach float8e8m0, which holds only powers of two. Other formats round to nearest even. */
typedef enum power_rounding { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } power_rounding;

typedef struct cast_rules {
    /* For the 8-bit formats: a value out of range becomes inf or NaN, not the largest number. */
    bool overflow;
    power_rounding rounding;
} cast_rules;

double minifloat_decode(tarn_dtype type, uint32_t bits);
uint32_t minifloat_encode(tarn_dtype type, double x, cast_rules rules);

#endif
