#include "backends/cpu/simd/product/panel.h"

#include "backends/cpu/simd/product/output.h"

#define EACH_ROW UNROLLED for (int r = 0; r < height; r++)

/* The next panel is fetched from memory at an even pace, over all the tiles of this one. */
typedef struct lookahead {
    uintptr_t at, step;
} lookahead;

static lookahead lookahead_of(const product *p) {
    enum { ROW_BYTES = PANEL_WIDTH * sizeof(float) };
    int64_t line = min_i64(ROW_BYTES, MEMORY_ALIGNMENT), tiles = ceil_div(p->height, TILE_ROWS);
    if (!p->panels_after || (p->is_alone && !p->narrow_next))
        return (lookahead){(uintptr_t)p->panel};
    if (p->narrow_next)
        return (lookahead){(uintptr_t)p->narrow_next,
                           fetch_pace(line * p->narrow_bits, 32 * tiles, p->panels_after)};
    return (lookahead){(uintptr_t)(p->panel + p->runs * p->run_length * PANEL_WIDTH),
                       fetch_pace(line, tiles, p->panels_after)};
}

INLINE void accumulate(const product *p, const float *const *rows, const int height,
                       const int vectors, lookahead *next, tile_sums sums) {
    const float *panel = p->panel;
    uintptr_t ahead = next->at, step = next->step;
    for (int64_t run = 0; run < p->runs; run++, rows += TILE_ROWS) {
        const float *row[TILE_ROWS];
        EACH_ROW row[r] = rows[r];
        _Pragma("GCC unroll 2") for (int64_t k = p->shift, end = k + p->run_length; k < end;
                                     k++, panel += PANEL_WIDTH) {
            UNROLLED for (int line = 0; line < PANEL_VECTORS * VECTOR_BYTES;
                          line += MEMORY_ALIGNMENT, ahead += step)
                __builtin_prefetch((const void *)ahead, 0, 2);
            tile_step(height, vectors, row, k, panel, sums);
        }
    }
    next->at = ahead;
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

/* Out of line, and given a copy, so that the sums of whole tiles stay in registers. */
__attribute__((noinline)) static void
store_narrow_row(const output_stage *stage, const vfloat *sums, const float *residual, float *out) {
    store_row(stage, sums, residual, out, 0);
}

/* Rows from `first` on, of the panel's first `vectors`. */
INLINE void run_tile(const product *p, const output_stage *stage, lookahead *next, int64_t first,
                     const int height, const int vectors, const bool depthwise) {
    const float *const *rows = p->rows + first * (p->runs + p->skipped_runs);
    bool whole = p->width == vectors * LANES;
    int64_t stride = p->out_stride;
    float *out = p->out + first * stride;
    const float *residual = p->residual ? p->residual + first * stride : NULL;
    tile_sums sums;
    EACH_ROW EACH_VECTOR sums[r][v] = (vfloat){0};
    if (!depthwise)
        accumulate(p, rows, height, vectors, next, sums);
    else if (whole)
        accumulate_depthwise(p, stage, rows, height, true, sums);
    else
        accumulate_depthwise(p, stage, rows, height, false, sums);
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

/* A tile of under 4 rows waits for its own sums, so the last two share their rows where the list
 * lets a tile start anywhere. */
static int64_t next_height(const product *p, int64_t left) {
    bool shares = p->runs + p->skipped_runs == 1 && left > TILE_ROWS && left < TILE_ROWS + 4;
    return shares ? (left + 1) / 2 : min_i64(left, TILE_ROWS);
}

INLINE void run_panel(const product *p, const bool depthwise) {
    output_stage stage = output_stage_of(p);
    lookahead next = lookahead_of(p);
    int64_t needed = depthwise ? PANEL_VECTORS : ceil_div(p->width, LANES);
    for (int64_t first = 0, height; first < p->height; first += height) {
        height = next_height(p, p->height - first);
#define TILE(rows, vectors, when)                                                                  \
    if ((vectors) <= PANEL_VECTORS && height == (rows) && (when))                                  \
        run_tile(p, &stage, &next, first, rows, (vectors) <= PANEL_VECTORS ? (vectors) : 1,        \
                 depthwise);
#define WHOLE(vectors) TILE(TILE_ROWS, vectors, needed == (vectors))
#define SHORT(rows) TILE(rows, PANEL_VECTORS, true)
        _Static_assert(PANEL_VECTORS <= 4 && TILE_ROWS == 6, "each size is listed here");
        WHOLE(1) WHOLE(2) WHOLE(3) WHOLE(4) SHORT(1) SHORT(2) SHORT(3) SHORT(4) SHORT(5)
    }
}

void SIMD(product_activate)(const product *p, int64_t earlier_columns) {
    int64_t width = earlier_columns + p->width, rows = width == p->out_stride ? 1 : p->height;
    for (int64_t r = 0; !is_clamp(p->activation) && r < rows; r++) {
        float *row = p->out - earlier_columns + r * p->out_stride;
        SIMD(unary_span)(p->activation, row, row, width * p->height / rows);
    }
}

__attribute__((noinline)) static void multiply_piece(const product *p) {
    run_panel(p, false);
}

/* A piece is some of the runs, or part of the only one. Each adds to what the last has stored. */
void SIMD(multiply_panel)(const product *p) {
    int64_t depth = p->runs * p->run_length, units = p->runs > 1 ? p->runs : p->run_length;
    if (!p->most_depth || depth <= p->most_depth) {
        multiply_piece(p);
        return;
    }
    int64_t each = ceil_div(units, ceil_div(depth, p->most_depth));
    for (int64_t done = 0; done < units; done += each) {
        product piece = *p;
        int64_t count = min_i64(each, units - done);
        if (p->runs > 1) {
            piece.rows += done * TILE_ROWS;
            piece.runs = count;
            piece.skipped_runs = p->runs - count;
        } else {
            piece.shift += done;
            piece.run_length = count;
        }
        piece.panel += done * (depth / units) * PANEL_WIDTH;
        if (p->narrow_next)
            piece.narrow_next = (const char *)p->narrow_next +
                                done * (depth / units) * PANEL_WIDTH * p->narrow_bits / 8;
        piece.panels_after += done + count < units;
        piece.bias = done ? NULL : p->bias;
        piece.residual = done ? p->out : p->residual;
        piece.activation = done + count < units ? &(unary){UNARY_None} : p->activation;
        multiply_piece(&piece);
    }
}

void SIMD(multiply_depthwise)(const product *p) {
    run_panel(p, true);
}
