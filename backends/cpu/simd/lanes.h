/* Transposes between rows and the lanes of vectors. `lanes` holds one vector every `width` floats.
 * Of the LANES rows, only `count` need exist: the lanes after them repeat the last. */
#ifndef TARN_BACKENDS_CPU_SIMD_LANES_H
#define TARN_BACKENDS_CPU_SIMD_LANES_H

#include "backends/cpu/simd/vector.h"

void SIMD(rows_to_lanes)(const float *x, int64_t count, int64_t pitch, int64_t length, float *lanes,
                         int64_t width);

void SIMD(lanes_to_rows)(const float *lanes, int64_t width, int64_t count, int64_t pitch,
                         int64_t length, float *y);

#endif
