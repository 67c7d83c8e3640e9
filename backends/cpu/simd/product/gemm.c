/* backends/cpu/support/gemm.h for float32, which packs b on the stack unless it has panels. */
#include "backends/cpu/support/gemm.h"

#include "backends/cpu/simd/matrices/pairs.h"
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/routines.h"
#include "base/parallel.h"

/* A panel takes at most 16 KiB of the stack. */
enum { BLOCK_ROWS = 40 * TILE_ROWS, BLOCK_DEPTH = PANEL_WIDTH > 32 ? 64 : 128 };

/* An item is one panel of one block of rows. */
static void multiply(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const gemm *g = context;
    _Alignas(VECTOR_BYTES) float panel[BLOCK_DEPTH * PANEL_WIDTH], copies[TILE_ROWS * BLOCK_DEPTH];
    const float *rows[BLOCK_ROWS];
    product p = {rows,
                 .runs = 1,
                 .panel = panel,
                 .is_alone = true,
                 .scale = 1,
                 .activation = &(unary){UNARY_None},
                 .out_stride = g->c.row_stride};
    int64_t panels = ceil_div(g->columns, PANEL_WIDTH);
    int64_t together = g->a.column_stride == 1 ? BLOCK_ROWS : TILE_ROWS;
    for (int64_t item = begin; item < end; item++) {
        int64_t column = item % panels * PANEL_WIDTH, first = item / panels * BLOCK_ROWS;
        int64_t last = min_i64(first + BLOCK_ROWS, g->rows);
        p.width = min_i64(PANEL_WIDTH, g->columns - column);
        for (int64_t k = 0; k < g->depth; k += BLOCK_DEPTH) {
            const float *a = (const float *)g->a.data + k * g->a.column_stride;
            const float *b =
                (const float *)g->b.data + k * g->b.row_stride + column * g->b.column_stride;
            p.run_length = min_i64(BLOCK_DEPTH, g->depth - k);
            SIMD(pack_panel)(b, p.run_length, g->b.row_stride, p.width, g->b.column_stride, panel);
            for (int64_t row = first; row < last; row += together) {
                p.height = min_i64(together, last - row);
                SIMD(list_matrix_rows)
                (a + row * g->a.row_stride, p.height, g->a.row_stride, p.run_length,
                 g->a.column_stride, rows, copies);
                p.out = (float *)g->c.data + row * p.out_stride + column;
                p.residual = k || g->accumulate ? p.out : NULL;
                SIMD(multiply_panel)(&p);
            }
        }
    }
}

static void multiply_packed(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    enum { ROWS = 16 * TILE_ROWS };
    const gemm *g = context;
    const float *rows[ROWS];
    int64_t column = begin * PANEL_WIDTH;
    product p = {rows,
                 .runs = 1,
                 .run_length = g->depth,
                 .panel = g->panels + column * g->depth,
                 .scale = 1,
                 .activation = &(unary){UNARY_None},
                 .out_stride = g->c.row_stride};
    for (int64_t first = 0; first < g->rows; first += ROWS) {
        p.height = min_i64(ROWS, g->rows - first);
        SIMD(list_matrix_rows)
        ((const float *)g->a.data + first * g->a.row_stride, p.height, g->a.row_stride, g->depth, 1,
         rows, NULL);
        p.out = (float *)g->c.data + first * p.out_stride + column;
        p.residual = g->accumulate ? p.out : NULL;
        SIMD(multiply_panels)(&p, min_i64(end * PANEL_WIDTH, g->columns) - column);
    }
}

void SIMD(native_gemm)(const gemm *g) {
    if (g->c.type != TARN_FLOAT32) {
        SIMD(typed_gemm)(g);
        return;
    }
    int64_t panels = ceil_div(g->columns, PANEL_WIDTH);
    if (g->panels) {
        parallel_for_groups(panels, panels, g->rows * g->depth * PANEL_WIDTH / 4, multiply_packed,
                            (void *)g);
        return;
    }
    parallel_for(ceil_div(g->rows, BLOCK_ROWS) * panels,
                 min_i64(g->rows + 3, BLOCK_ROWS) * g->depth * PANEL_WIDTH / 4, multiply,
                 (void *)g);
}
