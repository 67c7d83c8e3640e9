/* Multiplies rows by one panel of integer weights: the inner loop of every 8-bit product. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_SUMS_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_SUMS_H

#include "backends/cpu/simd/dot.h"
#include "backends/cpu/simd/product/tile.h"

/* One 32-bit item for each column of a panel: four bytes, two int16, or a sum. */
typedef struct panel_row {
    vint v[PANEL_VECTORS];
} panel_row;

typedef struct panel_product {
    dot_kind kind;
    bool has_octets; /* NEON's i8mm, beside DOT_QUADS */
    /* Each row is `steps` items. */
    const char *rows;
    int64_t pitch, height, steps;
    const panel_row *panel;
    int vectors; /* that hold real columns */
    panel_row *sums;
    bool accumulates;
    const panel_row *start; /* if the sums do not accumulate: what each row's begin at, or NULL */
    /* With DOT_PAIRS: 0, or the even number of steps that are summed in 16 bits. Then `steps` is
     * even too. */
    int64_t group;
    /* Memory that is fetched meanwhile, `pace` bytes for each step of each tile. It moves on. */
    uintptr_t ahead, pace;
} panel_product;

void SIMD(sum_panel)(panel_product *p);

/* Adds the products of some steps, exactly whatever they hold. */
void SIMD(sum_listed_steps)(const panel_product *p, const panel_row *panel, const int32_t *steps,
                            int64_t count);

#endif
