/* The sums of one row, for which nothing is worth preparing in a panel. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_ONE_ROW_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_ONE_ROW_H

#include "backends/cpu/simd/quant/weights.h"

typedef struct one_row {
    dot_kind dot;
    const char *bytes;
    int64_t steps;
    uint32_t *nibbles; /* room for twice the steps, unless the dot is DOT_QUADS */
} one_row;

/* Comes first. */
void SIMD(prepare_one_row)(const one_row *row);

/* For `count` panels from `first` on. The sums start at 0. */
void SIMD(sum_one_row)(const one_row *row, const byte_matrix *m, int64_t first, int64_t count,
                       panel_row *sums);

#endif
