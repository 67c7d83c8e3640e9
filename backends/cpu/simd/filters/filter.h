/* Convolution along a line, with neighbouring outputs in the lanes. It suits the layers that have
 * too few channels in a group for a matrix product, and windows of any length. */
#ifndef TARN_BACKENDS_CPU_SIMD_FILTERS_FILTER_H
#define TARN_BACKENDS_CPU_SIMD_FILTERS_FILTER_H

#include "backends/cpu/simd/vector.h"

typedef struct filter {
    const float *weights;
    const int64_t *offsets;
    int64_t taps, weight_step;
} filter;

/* Adds weights[t * weight_step] * x[i + offsets[t]] to sums[i], for whole vectors. */
void SIMD(apply_filter)(const filter *f, const float *x, float *sums, int64_t count);

enum { BANK = 4 };

/* Writes `count` outputs of each of BANK filters, whose weights follow each other, to lines that
 * lie `pitch` apart. They share what they load, and start from their `biases`, if there are any. */
void SIMD(apply_bank)(const filter *f, const float *biases, const float *x, float *y, int64_t pitch,
                      int64_t count);

#endif
