/* Multiplies rows by a run of panels.
 *
 * A few rows only wait for the memory, and one core reads it fastest from several places at once.
 * So the tile's registers go to several panels, which lie far apart. */
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/product/output.h"

INLINE vfloat load_weights(const tarn_dtype type, const char *row, int v) {
    return type == TARN_FLOAT32 ? vload(row + v * VECTOR_BYTES)
                                : load_halves(type, row + v * VECTOR_BYTES / 2, LANES);
}

INLINE void multiply_streams(const product *p, const tarn_dtype type, const char *weights,
                             int64_t columns, const int height) {
    const int64_t row_bytes = PANEL_WIDTH * (type == TARN_FLOAT32 ? 4 : 2);
    const int streams = TILE_ROWS / height;
    int64_t panels = ceil_div(columns, PANEL_WIDTH), each = ceil_div(panels, streams);
    int64_t depth = p->run_length;
    for (int64_t first = 0; first < each; first++) {
        const char *panel[TILE_ROWS];
        const float *rows[TILE_ROWS];
        tile_sums sums = {0}, copy;
        UNROLLED for (int r = 0; r < height; r++) rows[r] = p->rows[r];
        /* A stream that has ended follows the first. */
        UNROLLED for (int s = 0; s < streams; s++) panel[s] =
            weights + (first + s * each < panels ? first + s * each : first) * depth * row_bytes;
        for (int64_t k = 0; k < depth; k++) {
            UNROLLED for (int s = 0; s < streams; s++) {
                vfloat right[PANEL_VECTORS];
                EACH_VECTOR right[v] = load_weights(type, panel[s] + k * row_bytes, v);
                tile_add(height, PANEL_VECTORS, rows, k, right, sums + s * height);
            }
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

enum { MOST_STREAMED_ROWS = TILE_ROWS / 2 };

INLINE void multiply_few(const product *p, const tarn_dtype type, const void *weights,
                         int64_t columns) {
    _Static_assert(MOST_STREAMED_ROWS == 3, "each height is listed here");
    if (p->height == 1)
        multiply_streams(p, type, weights, columns, 1);
    else if (p->height == 2)
        multiply_streams(p, type, weights, columns, 2);
    else
        multiply_streams(p, type, weights, columns, 3);
}

void SIMD(multiply_panels)(const product *p, int64_t columns) {
    if (p->height <= MOST_STREAMED_ROWS) {
        multiply_few(p, TARN_FLOAT32, p->panel, columns);
        return;
    }
    for (int64_t column = 0; column < columns; column += PANEL_WIDTH) {
        product part = product_from(p, column, columns);
        SIMD(multiply_panel)(&part);
    }
}

void SIMD(widen_panel)(product *p, tarn_dtype type, const void *panel, float *room) {
    int64_t count = p->runs * p->run_length * PANEL_WIDTH;
    SIMD(widen_halves)(type, panel, room, count);
    p->panel = room;
    p->is_alone = true;
    p->narrow_next = (const uint16_t *)panel + count;
    p->narrow_bits = 16;
}

void SIMD(multiply_narrow_panels)(const product *p, tarn_dtype type, const void *panels,
                                  int64_t columns, float *room) {
    /* Without an instruction for it, widening is too slow to repeat. */
    bool streams = WIDENS_HALVES_AT_ONCE && p->height <= MOST_STREAMED_ROWS;
    if (streams && type == TARN_FLOAT16)
        multiply_few(p, TARN_FLOAT16, panels, columns);
    else if (streams)
        multiply_few(p, TARN_BFLOAT16, panels, columns);
    for (int64_t column = 0; !streams && column < columns; column += PANEL_WIDTH) {
        product part = product_from(p, column, columns);
        SIMD(widen_panel)(&part, type, (const uint16_t *)panels + column * p->run_length, room);
        SIMD(multiply_panel)(&part);
    }
}
