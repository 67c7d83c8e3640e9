/* The register tile that every float32 product is built from. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_TILE_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_TILE_H

#include "backends/cpu/simd/vector.h"
#include "base/arithmetic.h"

/* The sums, one row of a panel and one broadcast element together fill the vector registers. */
enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = (VECTOR_REGISTERS - 1) / (TILE_ROWS + 1),
    PANEL_WIDTH = PANEL_VECTORS * LANES,
};

typedef vfloat tile_sums[TILE_ROWS][PANEL_VECTORS];

/* Adds element `k` of each of `height` rows, times the first `vectors` of `right`, to the sums. */
INLINE void tile_add(const int height, const int vectors, const float *const *rows, int64_t k,
                     const vfloat *right, tile_sums sums) {
    UNROLLED for (int r = 0; r < height; r++) {
        vfloat left = vsplat(rows[r][k]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vfma(left, right[v], sums[r][v]);
    }
}

/* The same with a row of a panel. */
INLINE void tile_step(const int height, const int vectors, const float *const *rows, int64_t k,
                      const float *panel, tile_sums sums) {
    vfloat right[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) right[v] = vload(panel + v * LANES);
    tile_add(height, vectors, rows, k, right, sums);
}

/* The bytes to move on by with each `line` that a tile reads, so that `tiles` of them fetch the
 * next panel. This must stay within the weights: each fetch from a page that is not mapped walks
 * the page tables, which in a virtual machine makes the product five times slower. */
static inline uintptr_t fetch_pace(int64_t line, int64_t tiles, int64_t panels_after) {
    return (uintptr_t)(panels_after > 1 ? ceil_div(line, tiles) : panels_after * line / tiles);
}

#endif
