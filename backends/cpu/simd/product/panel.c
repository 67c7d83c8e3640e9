#include "backends/cpu/simd/product/panel.h"

#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/spans.h"

#define EACH_ROW UNROLLED for (int r = 0; r < height; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

enum { PREFETCH_BYTES = 32 * PANEL_WIDTH * sizeof(float) };

/* How sums become outputs. It is the same for every tile of a panel. */
typedef struct output_stage {
    vfloat bias[PANEL_VECTORS];
    vfloat scale;
    clamp_bounds bounds;
    int64_t lanes[PANEL_VECTORS]; /* that hold real columns */
} output_stage;

static output_stage output_stage_of(const product *p) {
    output_stage stage = {.scale = vsplat(p->scale), .bounds = clamp_bounds_of(p->activation)};
    EACH_VECTOR {
        stage.lanes[v] = clamp_i64(p->width - v * LANES, 0, LANES);
        if (p->bias && stage.lanes[v])
            stage.bias[v] = vload_lanes(p->bias + v * LANES, stage.lanes[v]);
    }
    return stage;
}

INLINE void accumulate(const product *p, const float *const *rows, const int height,
                       const int vectors, tile_sums sums) {
    const float *panel = p->panel;
    for (int64_t run = 0; run < p->runs; run++, rows += TILE_ROWS) {
        const float *row[TILE_ROWS];
        EACH_ROW row[r] = rows[r];
        _Pragma("GCC unroll 2") for (int64_t k = p->shift, end = k + p->run_length; k < end;
                                     k++, panel += PANEL_WIDTH) {
            UNROLLED for (int line = 0; line < vectors * VECTOR_BYTES; line += MEMORY_ALIGNMENT)
                __builtin_prefetch((const void *)((uintptr_t)panel + PREFETCH_BYTES + line));
            tile_step(height, vectors, row, k, panel, sums);
        }
    }
}

INLINE void accumulate_depthwise(const product *p, const output_stage *stage,
                                 const float *const *rows, const int height, const bool whole,
                                 tile_sums sums) {
    const float *panel = p->panel;
    for (int64_t run = 0; run < p->runs; run++, rows += TILE_ROWS, panel += PANEL_WIDTH) {
        vfloat weights[PANEL_VECTORS];
        EACH_VECTOR weights[v] = vload(panel + v * LANES);
        EACH_ROW {
            const float *x = rows[r] + p->shift;
            EACH_VECTOR sums[r][v] =
                vfma(whole ? vload(x + v * LANES) : vload_part(x + v * LANES, stage->lanes[v]),
                     weights[v], sums[r][v]);
        }
    }
}

/* `whole_vectors` is 0 for a row of any width. */
INLINE void store_row(const output_stage *stage, const vfloat *sums, const float *residual,
                      float *out, const int whole_vectors) {
    EACH_VECTOR {
        int64_t lanes = !whole_vectors ? stage->lanes[v] : v < whole_vectors ? LANES : 0;
        if (!lanes)
            break;
        vfloat y = vfma(sums[v], stage->scale, stage->bias[v]);
        if (residual)
            y += vload_lanes(residual + v * LANES, lanes);
        vstore_lanes(out + v * LANES, clamp_to(stage->bounds, y), lanes);
    }
}

/* Out of line, and given a copy, so that the sums of whole tiles stay in registers. */
__attribute__((noinline)) static void
store_narrow_row(const output_stage *stage, const vfloat *sums, const float *residual, float *out) {
    store_row(stage, sums, residual, out, 0);
}

/* Rows from `first` on, of the panel's first `vectors`. */
INLINE void run_tile(const product *p, const output_stage *stage, int64_t first, const int height,
                     const int vectors, const bool depthwise) {
    const float *const *rows = p->rows + first * p->runs;
    bool whole = p->width == vectors * LANES;
    tile_sums sums;
    EACH_ROW EACH_VECTOR sums[r][v] = (vfloat){0};
    if (!depthwise)
        accumulate(p, rows, height, vectors, sums);
    else if (whole)
        accumulate_depthwise(p, stage, rows, height, true, sums);
    else
        accumulate_depthwise(p, stage, rows, height, false, sums);
    int64_t stride = p->out_stride;
    float *out = p->out + first * stride;
    const float *residual = p->residual ? p->residual + first * stride : NULL;
    if (whole) {
        EACH_ROW store_row(stage, sums[r], residual ? residual + r * stride : NULL,
                           out + r * stride, vectors);
        return;
    }
    tile_sums copy;
    EACH_ROW EACH_VECTOR copy[r][v] = sums[r][v];
    for (int r = 0; r < height; r++)
        store_narrow_row(stage, copy[r], residual ? residual + r * stride : NULL, out + r * stride);
}

INLINE void run_panel(const product *p, const bool depthwise) {
    output_stage stage = output_stage_of(p);
    int64_t first = 0, whole_tiles_end = p->height - p->height % TILE_ROWS;
    int64_t needed = depthwise ? PANEL_VECTORS : ceil_div(p->width, LANES);
#define WHOLE_TILES(vectors)                                                                       \
    for (; (vectors) <= PANEL_VECTORS && (vectors) == needed && first < whole_tiles_end;           \
         first += TILE_ROWS)                                                                       \
        run_tile(p, &stage, first, TILE_ROWS, (vectors) <= PANEL_VECTORS ? (vectors) : 1,          \
                 depthwise);
#define LAST_TILE(rows)                                                                            \
    if (first + (rows) == p->height)                                                               \
        run_tile(p, &stage, first, rows, PANEL_VECTORS, depthwise);
    _Static_assert(PANEL_VECTORS <= 4 && TILE_ROWS == 6, "each size is listed here");
    WHOLE_TILES(1)
    WHOLE_TILES(2)
    WHOLE_TILES(3) WHOLE_TILES(4) LAST_TILE(1) LAST_TILE(2) LAST_TILE(3) LAST_TILE(4) LAST_TILE(5)
}

void SIMD(product_activate)(const product *p, int64_t earlier_columns) {
    int64_t width = earlier_columns + p->width, rows = width == p->out_stride ? 1 : p->height;
    for (int64_t r = 0; !is_clamp(p->activation) && r < rows; r++) {
        float *row = p->out - earlier_columns + r * p->out_stride;
        SIMD(unary_span)(p->activation, row, row, width * p->height / rows);
    }
}

void SIMD(multiply_panel)(const product *p) {
    run_panel(p, false);
}

void SIMD(multiply_depthwise)(const product *p) {
    run_panel(p, true);
}
