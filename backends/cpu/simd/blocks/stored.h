/* Products with weights that are read as they are stored, with a row for each output. */
#ifndef TARN_BACKENDS_CPU_SIMD_BLOCKS_STORED_H
#define TARN_BACKENDS_CPU_SIMD_BLOCKS_STORED_H

#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/contrib_blocks.h"

/* The `depth` weights of a row, which are in `room` unless they are float32 already. A format of 0
 * bits means floats of any type. Those must be aligned. */
const float *SIMD(stored_row)(const block_weights *w, int64_t row, float *room);

float SIMD(dot_product)(const float *a, const float *b, int64_t count);

#endif
