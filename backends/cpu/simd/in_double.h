/* The slow way, for the rare row or group whose sums overflow or vanish in float32. Each function
 * covers the whole of a walk, whose operand 0 is `x`. */
#ifndef TARN_BACKENDS_CPU_SIMD_IN_DOUBLE_H
#define TARN_BACKENDS_CPU_SIMD_IN_DOUBLE_H

#include "backends/cpu/simd/spans.h"
#include "graph/ops/nn/normalize.h"

/* Above this, the squares that float32 has lost are too small to matter. */
#define LEAST_SOUND_SQUARES 0x1p-80f

/* Whether a factor that came from float32 sums can be trusted, and applied in float32. A sum that
 * overflows gives 0 or NaN, and one that vanishes gives 0 or a huge factor. */
INLINE bool factor_is_sound(double factor) {
    return factor > 0x1p-100 && factor * factor < 1 / LEAST_SOUND_SQUARES;
}

/* Folds x - centre, for the folds that are sums. */
double SIMD(sum_in_double)(fold f, const walk *w, const float *x, double centre);

/* The same with no centre, for `count` walks that start at neighbouring elements. */
void SIMD(sum_columns_in_double)(fold f, const walk *w, const float *x, int64_t count,
                                 double *sums);

typedef struct statistics {
    double centre, factor;
} statistics;

/* The scale and the bias are operands 1 and 2. `y` is laid out as `x`, and may be `x`. */
statistics SIMD(normalize_in_double)(const normalize_params *p, const walk *w, const float *x,
                                     const float *scale, const float *bias, float *y);

#endif
