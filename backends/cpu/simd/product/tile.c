#include "backends/cpu/simd/product/tile.h"

#include "backends/cpu/simd/spans.h"

#define UNROLLED _Pragma("GCC unroll 8")
#define EACH_ROW UNROLLED for (int r = 0; r < height; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

/* What is the same for every tile of a panel. */
typedef struct finish {
    vfloat bias[PANEL_VECTORS];
    vfloat scale;
    clamp_bounds bounds;
    int64_t lanes[PANEL_VECTORS];
} finish;

bool SIMD(product_has_activation)(const unary *u) {
    return is_clamp(u) || SIMD(has_unary_span)(u);
}

static finish finish_for(const product *p) {
    finish f = {.scale = vsplat(p->scale), .bounds = clamp_bounds_of(p->activation)};
    EACH_VECTOR {
        f.lanes[v] = clamp_i64(p->width - v * LANES, 0, LANES);
        if (p->bias && f.lanes[v])
            f.bias[v] = vload_lanes(p->bias + v * LANES, f.lanes[v]);
    }
    return f;
}

INLINE void accumulate(const product *p, const float *const *rows, const int height,
                       const int vectors, tile_sums sums) {
    const float *panel = p->panel;
    for (int64_t run = 0; run < p->runs; run++, rows += TILE_ROWS) {
        const float *row[TILE_ROWS];
        EACH_ROW row[r] = rows[r];
        _Pragma("GCC unroll 2") for (int64_t k = p->shift, end = k + p->run_length; k < end;
                                     k++, panel += PANEL_WIDTH) {
            __builtin_prefetch((const void *)((uintptr_t)panel + 2048));
            tile_step(height, vectors, row, k, panel, sums);
        }
    }
}

INLINE void accumulate_depthwise(const product *p, const finish *f, const float *const *rows,
                                 const int height, const bool whole, tile_sums sums) {
    const float *panel = p->panel;
    for (int64_t run = 0; run < p->runs; run++, rows += TILE_ROWS, panel += PANEL_WIDTH) {
        vfloat weights[PANEL_VECTORS];
        EACH_VECTOR weights[v] = vload(panel + v * LANES);
        EACH_ROW {
            const float *x = rows[r] + p->shift;
            EACH_VECTOR sums[r][v] =
                vfma(whole ? vload(x + v * LANES) : vload_part(x + v * LANES, f->lanes[v]),
                     weights[v], sums[r][v]);
        }
    }
}

/* `whole_vectors` is 0 for a row of any width. */
INLINE void store_row(const finish *f, const vfloat *sums, const float *residual, float *out,
                      const int whole_vectors) {
    EACH_VECTOR {
        int64_t lanes = !whole_vectors ? f->lanes[v] : v < whole_vectors ? LANES : 0;
        if (!lanes)
            break;
        vfloat y = vfma(sums[v], f->scale, f->bias[v]);
        if (residual)
            y += vload_lanes(residual + v * LANES, lanes);
        vstore_lanes(out + v * LANES, clamp_to(f->bounds, y), lanes);
    }
}

/* Out of line, and given a copy, so that the sums of whole tiles stay in registers. */
__attribute__((noinline)) static void store_narrow_row(const finish *f, const vfloat *sums,
                                                       const float *residual, float *out) {
    store_row(f, sums, residual, out, 0);
}

INLINE void run_tile(const product *p, const finish *f, int64_t first, const int height,
                     const bool depthwise) {
    const float *const *rows = p->rows + first * p->runs;
    bool whole = p->width == PANEL_WIDTH;
    tile_sums sums;
    EACH_ROW EACH_VECTOR sums[r][v] = (vfloat){0};
    bool half = height == TILE_ROWS && p->width <= PANEL_WIDTH / 2;
    if (!depthwise && half)
        accumulate(p, rows, height, PANEL_VECTORS / 2, sums);
    else if (!depthwise)
        accumulate(p, rows, height, PANEL_VECTORS, sums);
    else if (whole)
        accumulate_depthwise(p, f, rows, height, true, sums);
    else
        accumulate_depthwise(p, f, rows, height, false, sums);
    int64_t stride = p->out_stride;
    float *out = p->out + first * stride;
    const float *residual = p->residual ? p->residual + first * stride : NULL;
    if (whole) {
        EACH_ROW store_row(f, sums[r], residual ? residual + r * stride : NULL, out + r * stride,
                           PANEL_VECTORS);
        return;
    }
    if (half && p->width == PANEL_WIDTH / 2) {
        EACH_ROW store_row(f, sums[r], residual ? residual + r * stride : NULL, out + r * stride,
                           PANEL_VECTORS / 2);
        return;
    }
    tile_sums copy;
    EACH_ROW EACH_VECTOR copy[r][v] = sums[r][v];
    for (int r = 0; r < height; r++)
        store_narrow_row(f, copy[r], residual ? residual + r * stride : NULL, out + r * stride);
}

INLINE void run_panel(const product *p, const bool depthwise) {
    finish f = finish_for(p);
    int64_t first = 0;
    for (; first + TILE_ROWS <= p->height; first += TILE_ROWS)
        run_tile(p, &f, first, TILE_ROWS, depthwise);
    switch (p->height - first) {
#define REST(height)                                                                               \
    case height:                                                                                   \
        run_tile(p, &f, first, height, depthwise);                                                 \
        break;
        REST(1) REST(2) REST(3) REST(4) REST(5) default : break;
    }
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

void SIMD(pack_panel)(const void *from, int64_t depth, int64_t k_stride, int64_t width,
                      int64_t column_stride, float *panel) {
    for (int64_t k = 0; k < depth; k++, panel += PANEL_WIDTH) {
        const char *row = (const char *)from + k * k_stride * (int64_t)sizeof(float);
        if (column_stride == 1 && width == PANEL_WIDTH) {
            memcpy(panel, row, PANEL_WIDTH * sizeof(float));
            continue;
        }
        if (width < PANEL_WIDTH)
            memset(panel, 0, PANEL_WIDTH * sizeof(float));
        for (int64_t c = 0; c < width; c++)
            memcpy(panel + c, row + c * column_stride * (int64_t)sizeof(float), sizeof(float));
    }
}

void SIMD(list_matrix_rows)(const float *a, int64_t count, int64_t row_stride, int64_t depth,
                            int64_t k_stride, const float **rows, float *copies) {
    for (int64_t r = 0; r < count; r++)
        rows[r] = k_stride == 1 ? a + r * row_stride : copies + r * depth;
    for (int64_t k = 0; k_stride != 1 && k < depth; k++) {
        for (int64_t r = 0; r < count; r++)
            copies[r * depth + k] = a[r * row_stride + k * k_stride];
    }
}
