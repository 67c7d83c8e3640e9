/* Multiplies rows by a run of panels.
 *
 * A few rows only wait for the memory, and one core reads it fastest from several places at once.
 * So the tile's registers go to several panels, which lie far apart. */
#include "backends/cpu/simd/product/output.h"

INLINE void multiply_streams(const product *p, int64_t columns, const int height) {
    const int streams = TILE_ROWS / height;
    int64_t panels = ceil_div(columns, PANEL_WIDTH), each = ceil_div(panels, streams);
    int64_t depth = p->run_length;
    for (int64_t first = 0; first < each; first++) {
        const float *panel[TILE_ROWS], *rows[TILE_ROWS];
        tile_sums sums = {0}, copy;
        UNROLLED for (int r = 0; r < height; r++) rows[r] = p->rows[r];
        /* A stream that has ended follows the first. */
        UNROLLED for (int s = 0; s < streams; s++) panel[s] =
            p->panel + (first + s * each < panels ? first + s * each : first) * depth * PANEL_WIDTH;
        for (int64_t k = 0; k < depth; k++) {
            UNROLLED for (int s = 0; s < streams; s++) tile_step(
                height, PANEL_VECTORS, rows, k, panel[s] + k * PANEL_WIDTH, sums + s * height);
        }
        UNROLLED for (int r = 0; r < TILE_ROWS; r++) EACH_VECTOR copy[r][v] = sums[r][v];
        for (int64_t s = 0; s < streams && first + s * each < panels; s++) {
            product part = product_from(p, (first + s * each) * PANEL_WIDTH, columns);
            output_stage stage = output_stage_of(&part);
            for (int64_t r = 0; r < height; r++)
                store_row(&stage, copy[s * height + r],
                          part.residual ? part.residual + r * p->out_stride : NULL,
                          part.out + r * p->out_stride, 0);
        }
    }
}

void SIMD(multiply_panels)(const product *p, int64_t columns) {
    _Static_assert(TILE_ROWS == 6, "each height that leaves room for two panels is listed here");
    if (p->height == 1)
        multiply_streams(p, columns, 1);
    else if (p->height == 2)
        multiply_streams(p, columns, 2);
    else if (p->height == 3)
        multiply_streams(p, columns, 3);
    for (int64_t column = 0; p->height > 3 && column < columns; column += PANEL_WIDTH) {
        product part = product_from(p, column, columns);
        SIMD(multiply_panel)(&part);
    }
}
