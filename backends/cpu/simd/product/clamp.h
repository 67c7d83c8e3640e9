/* The activations that a kernel applies as it stores its sums. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_CLAMP_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_CLAMP_H

#include "backends/cpu/simd/vector.h"
#include "graph/unary.h"

#include <math.h>

static inline bool is_clamp(const unary *u) {
    return u->function == UNARY_None || u->function == UNARY_Relu || u->function == UNARY_Clip;
}

typedef struct clamp_bounds {
    vfloat low, high;
} clamp_bounds;

INLINE clamp_bounds clamp_bounds_of(const unary *u) {
    if (u->function == UNARY_Clip)
        return (clamp_bounds){vsplat(u->a), vsplat(u->b)};
    return (clamp_bounds){vsplat(u->function == UNARY_Relu ? 0 : -INFINITY), vsplat(INFINITY)};
}

/* Keeps NaN. */
INLINE vfloat clamp_to(clamp_bounds b, vfloat x) {
    return vmin(b.high, vmax(b.low, x));
}

#endif
