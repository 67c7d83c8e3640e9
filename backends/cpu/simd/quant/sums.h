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
    /* If not 0, DOT_PAIRS stays in 16 bits for this many steps, from the offsets of centre_groups.
     */
    int64_t group;
    const panel_row *offsets;
    /* Memory that is fetched meanwhile, `pace` bytes for each step of each tile. It moves on. */
    uintptr_t ahead, pace;
} panel_product;

void SIMD(sum_panel)(panel_product *p);

/* Sums of products by unsigned bytes may leave the range of int16 where those by bytes less 128 do
 * not. This writes the difference for each group of steps, and after those what undoes them all. */
void SIMD(centre_groups)(const panel_product *p, panel_row *offsets);

#endif
