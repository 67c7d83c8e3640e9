/* SIMD code for kernels that are not themselves compiled for each instruction set. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H
#define TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H

#include "graph/unary.h"

struct gemm;

/* Each is threaded. */
typedef struct simd_routines {
    /* Needs aligned float32, a depth, and contiguous rows of c. */
    void (*gemm)(const struct gemm *g);
    /* Takes any activation that is fused. `y` may be `x`. */
    void (*unary)(const unary *u, const float *x, float *y, int64_t count);
} simd_routines;

const simd_routines *simd_routines_in_use(void);

#endif
