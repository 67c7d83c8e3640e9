/* Winograd's F(2x2, 3x3) and F(4x4, 3x3) on channels-last float32.
 *
 * Each tile of the input and each filter is transformed into `points` numbers. At each point, the
 * convolution is then a matrix product of tiles by filters, summed over "terms": the channels of
 * every tap along the depth. A last transform turns the points into a tile of the output. */
#ifndef TARN_BACKENDS_CPU_NATIVE_SIMD_WINOGRAD_H
#define TARN_BACKENDS_CPU_NATIVE_SIMD_WINOGRAD_H

#include "backends/cpu/native/simd/product/tile.h"
#include "backends/cpu/native/simd/spans.h"
#include "graph/window.h"

/* The product keeps a group of tiles by a panel of filters in registers. */
enum { GROUP_TILES = TILE_ROWS, PANEL_FILTERS = PANEL_WIDTH };

typedef struct winograd {
    window_axis depth, height, width; /* a 2-D image has depth 1 */
    int64_t channels, filters;
    int side;       /* of an output tile */
    int64_t points; /* (side + 2)^2 */
    int64_t terms;  /* with each tap's channels padded to whole vectors */
    shape grid;     /* of tiles: batch, depth, rows, columns */

    /* A block of tiles is transformed once, and stays in cache while the panels pass. */
    int64_t block_tiles;
    /* Floats from one point to the next in the transformed input, [point][group][vector of terms]
     * [tile][lane], and in the products of one panel, [point][tile][filter]. */
    int64_t input_pitch, product_pitch;
} winograd;

/* Floats in one panel of the transformed weights, which are [panel][point][term][filter]. */
static inline int64_t winograd_panel_size(const winograd *w) {
    return w->points * w->terms * PANEL_FILTERS;
}

/* `weights` is Conv's input, at any alignment. */
void SIMD(winograd_weights)(const winograd *w, const void *weights, int64_t panel, float *to);

/* Tiles [first, first + count) of the grid. The rest of the last group becomes zeros. */
void SIMD(winograd_input)(const winograd *w, const float *x, int64_t first, int64_t count,
                          float *to);

void SIMD(winograd_multiply)(const winograd *w, const float *input, int64_t tiles,
                             const float *panel, float *products);

/* Writes those tiles of the call's output for one panel, with bias, residual and activation. */
void SIMD(winograd_output)(const winograd *w, const call *c, const float *products, int64_t first,
                           int64_t count, int64_t panel);

#endif
