/* When our products beat oneDNN's, and how their work is cut up for the caches. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_COSTS_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_COSTS_H

#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/cpu.h"

double SIMD(direct_conv_cost)(const prepare_context *context, const call *c);
double SIMD(matmul_cost)(const prepare_context *context, const call *c);

/* The deepest piece of a panel that stays in the second-level cache, beside the next. */
int64_t SIMD(panel_depth)(const cpu_description *cpu);

/* How many rows to take against each panel in turn: a multiple of TILE_ROWS whose `row_floats` each
 * stay in the second-level cache. The number of blocks aims at a multiple of `shares`. */
int64_t SIMD(block_height)(const cpu_description *cpu, int64_t rows, int64_t row_floats,
                           int64_t shares);

/* Into how many shares to cut a convolution's pixels: one for each thread, or just one. */
int64_t SIMD(pixel_shares)(int64_t pixels, int64_t depth, int64_t filters);

#endif
