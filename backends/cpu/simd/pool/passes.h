/* The pooling engine's vector routines. backends/cpu/pool/plan.h explains them. */
#ifndef TARN_BACKENDS_CPU_SIMD_POOL_PASSES_H
#define TARN_BACKENDS_CPU_SIMD_POOL_PASSES_H

#include "backends/cpu/pool/plan.h"
#include "backends/cpu/simd/vector.h"

typedef void pool_routine(const pool_job *job);

pool_routine SIMD(pool_rows), SIMD(pool_scan), SIMD(pool_fold), SIMD(pool_stencil),
    SIMD(pool_pixels);

/* Runs `by_rows` on the job's rows, with one in each lane. */
void SIMD(pool_transposed)(const pool_job *job, pool_routine *by_rows);

void SIMD(pool_widen)(tarn_dtype type, const void *from, float *to, int64_t count);
void SIMD(pool_narrow)(tarn_dtype type, const float *from, void *to, int64_t count);

#endif
