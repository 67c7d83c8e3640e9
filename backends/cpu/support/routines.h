/* SIMD code for kernels that are not themselves compiled for each instruction set. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H
#define TARN_BACKENDS_CPU_SUPPORT_ROUTINES_H

#include "graph/op.h"

struct gemm;

typedef struct simd_routines {
    int vector_bytes;
    int vector_registers;
    /* Threaded. Needs aligned float32, a depth, and contiguous rows of c. */
    void (*gemm)(const struct gemm *g);
    /* Threaded. Takes any activation that is fused. `y` may be `x`. */
    void (*unary)(const unary *u, const float *x, float *y, int64_t count);
    const struct pool_routines *pool;
} simd_routines;

#endif
