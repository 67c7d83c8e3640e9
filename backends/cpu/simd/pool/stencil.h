/* Small windows over the last axis or two. A column of one vector's width is walked from top to
 * bottom: each input row is reduced once, and stays in a register while windows need it. The masks
 * for the borders are the same all the way down. */
#ifndef TARN_BACKENDS_CPU_SIMD_POOL_STENCIL_H
#define TARN_BACKENDS_CPU_SIMD_POOL_STENCIL_H

#include "backends/cpu/simd/pool/passes.h"

/* One tile, as rows and columns. */
typedef struct sweep {
    const pool_pass *pass;
    pool_op op;
    const char *src;
    char *dst, *dst_offsets;
    int64_t planes;
    window_axis rows, columns;
    int64_t src_pitch, dst_pitch; /* bytes */
    int64_t begin, end;           /* output columns */
    const float *row_divisors;
    /* Hardware does not foresee a walk down columns, so the next tile is fetched from these. */
    uintptr_t src_ahead, dst_ahead;
} sweep;

/* Walks every column of the sweep. */
void SIMD(pool_walk_columns)(sweep *sw);

#endif
