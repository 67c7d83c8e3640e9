#ifndef TARN_BACKENDS_CPU_SIMD_MATRICES_PAIRS_H
#define TARN_BACKENDS_CPU_SIMD_MATRICES_PAIRS_H

#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/gemm.h"

/* A product of aligned matrices that are all float64, or all integers of 32 or of 64 bits. It has a
 * depth. Threaded. */
void SIMD(typed_gemm)(const gemm *g);

#endif
