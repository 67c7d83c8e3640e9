/* The steps of a fold of float32. */
#ifndef TARN_BACKENDS_CPU_SIMD_REDUCTION_FOLDS_H
#define TARN_BACKENDS_CPU_SIMD_REDUCTION_FOLDS_H

#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"

INLINE float fold_identity(fold f) {
    return f == FOLD_MAX ? -INFINITY : f == FOLD_MIN ? INFINITY : 0;
}

/* The fold that joins two results of `f`. */
INLINE fold fold_joiner(fold f) {
    return f == FOLD_MAX || f == FOLD_MIN ? f : FOLD_SUM;
}

INLINE double fold_join(fold f, double a, double b) {
    if (fold_joiner(f) == FOLD_SUM)
        return a + b;
    return isnan(b) || (f == FOLD_MAX ? b > a : b < a) ? b : a;
}

/* Folds each of `x` into its own total. `totals` has room for whole vectors. */
void SIMD(fold_into)(fold f, float *totals, const float *x, int64_t count);

/* The sum of exp(x - largest). */
double SIMD(sum_exponentials)(const float *x, int64_t count, float largest);

#endif
