/* The parts of this instruction set's simd_routines. */
#ifndef TARN_BACKENDS_CPU_SIMD_ROUTINES_H
#define TARN_BACKENDS_CPU_SIMD_ROUTINES_H

#include "backends/cpu/pool/plan.h"
#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/gemm.h"

void SIMD(native_gemm)(const gemm *g);
void SIMD(unary_parallel)(const unary *u, const float *x, float *y, int64_t count);
extern const int SIMD(panel_width);
extern const pool_routines SIMD(pool_routines);
void SIMD(rotate)(const struct rotation *r);
TARN_MUST_USE tarn_status *SIMD(pack_weights)(prepare_context *context, const tensor *weights,
                                              const weight_matrices *w, const float **panels);
void SIMD(quantize_dynamically)(const float *x, int64_t count, const tensor *out);
TARN_MUST_USE tarn_status *SIMD(prepare_projection)(prepare_context *context,
                                                    struct byte_projection *p,
                                                    size_t *scratch_bytes);
void SIMD(project)(const struct byte_projection *p);
TARN_MUST_USE tarn_status *SIMD(prepare_with_multiplier)(prepare_context *context, step *s,
                                                         const struct byte_multiplier *outline);

#endif
