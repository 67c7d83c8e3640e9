#include "backends/cpu/simd/winograd/winograd.h"

/* Fetches `ahead_step` bytes from `ahead` on with each term. */
INLINE void multiply_group(int tiles, int vectors, int64_t terms, const float *input,
                           const float *weights, float *products, uintptr_t ahead,
                           uintptr_t ahead_step) {
    tile_sums sums = {0};
    for (int64_t term = 0; term < terms; term += LANES, input += (GROUP_TILES - 1) * LANES) {
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++, input++, weights += PANEL_FILTERS) {
            const float *rows[GROUP_TILES];
#pragma GCC unroll 6
            for (int t = 0; t < tiles; t++)
                rows[t] = input + t * LANES;
            __builtin_prefetch((const void *)ahead, 0, 2);
            ahead += ahead_step;
            tile_step(tiles, vectors, rows, 0, weights, sums);
        }
    }
    UNROLLED for (int t = 0; t < tiles; t++) {
        UNROLLED for (int v = 0; v < vectors; v++)
            vstore(products + t * PANEL_FILTERS + v * LANES, sums[t][v]);
    }
}

void SIMD(winograd_multiply)(const winograd *w, const float *input, int64_t tiles, int64_t panel,
                             float *products) {
    const float *weights = (const float *)w->weights + panel * winograd_panel_size(w);
    bool narrow = winograd_vectors(w, panel) < PANEL_VECTORS;
    /* Fewer sums than these cannot hide the latency of a multiply-add. */
    enum { SHORT_GROUP = 4 };
    /* The weights come from far away, so the groups share the fetching of the next point's. */
    int64_t terms = w->terms;
    uintptr_t step =
        (uintptr_t)ceil_div(PANEL_FILTERS * sizeof(float), ceil_div(tiles, GROUP_TILES));
    for (int64_t point = 0; point < w->points; point++, weights += terms * PANEL_FILTERS) {
        uintptr_t ahead = (uintptr_t)(weights + terms * PANEL_FILTERS);
        for (int64_t t = 0; t < tiles; t += GROUP_TILES, ahead += step * (uintptr_t)terms) {
            const float *from = input + point * w->input_pitch + t * terms;
            float *to = products + point * w->product_pitch + t * PANEL_FILTERS;
            if (NARROW_VECTORS < (int)PANEL_VECTORS && narrow)
                multiply_group(GROUP_TILES, NARROW_VECTORS, terms, from, weights, to, ahead, step);
            else if (tiles - t > SHORT_GROUP)
                multiply_group(GROUP_TILES, PANEL_VECTORS, terms, from, weights, to, ahead, step);
            else
                multiply_group(SHORT_GROUP, PANEL_VECTORS, terms, from, weights, to, ahead, step);
        }
    }
}
