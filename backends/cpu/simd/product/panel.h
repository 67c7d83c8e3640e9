/* Multiplies rows by one packed panel: the inner loop of matrix products and convolutions. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_PANEL_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_PANEL_H

#include "backends/backend.h"
#include "backends/cpu/simd/product/tile.h"

/* Some rows of the left operand, against one panel of the right: up to PANEL_WIDTH columns, packed
 * row after row and padded with zeros. */
typedef struct product {
    /* Each row is `runs` runs of `run_length` floats, from `shift` floats past these pointers:
     * rows[row / TILE_ROWS][run][row % TILE_ROWS]. */
    const float *const *rows;
    int64_t height;
    int64_t runs;
    int64_t run_length;
    int64_t shift;
    int64_t skipped_runs; /* listed after those, for each tile */
    const float *panel;
    int64_t panels_after; /* of which the first is fetched meanwhile */
    bool is_alone;        /* it was packed or widened for this product */
    /* If it is alone as it was widened: where the next comes from, and the bits of those weights.
     */
    const void *narrow_next;
    int narrow_bits;
    int64_t most_depth; /* a deeper panel is taken in pieces, which stay in cache; 0 for any */
    int64_t width;
    /* out = activation(scale * sums + bias + residual). The residual may be the output. */
    float scale;
    const float *bias; /* NULL, or `width` values */
    const float *residual;
    const unary *activation;
    float *out;
    int64_t out_stride; /* also the residual's */
} product;

void SIMD(multiply_panel)(const product *p);

/* For rows of one run, against all the panels of `columns`. `width` is not read. */
void SIMD(multiply_panels)(const product *p, int64_t columns);

/* The same for 16-bit `panels` of that type. `room` holds one of them as float32. */
void SIMD(multiply_narrow_panels)(const product *p, tarn_dtype type, const void *panels,
                                  int64_t columns, float *room);

/* Makes a 16-bit panel, widened into `room`, the product's. */
void SIMD(widen_panel)(product *p, tarn_dtype type, const void *panel, float *room);

/* Column c sums element c of each run times the panel's [run][c]. `run_length` is not read. */
void SIMD(multiply_depthwise)(const product *p);

/* The products above only clamp. Other activations want long spans, so this applies them after a
 * block's last panel, to that and the `earlier_columns` before it. */
void SIMD(product_activate)(const product *p, int64_t earlier_columns);

/* Packs from[k * k_stride + c * column_stride], which may be misaligned, for k below `depth` and c
 * below `width`. */
void SIMD(pack_panel)(const void *from, int64_t depth, int64_t k_stride, int64_t width,
                      int64_t column_stride, float *panel);

/* Points `rows` at `count` rows of a[r * row_stride + k * k_stride], for k below `depth`. Rows that
 * are not contiguous are gathered into `copies`. */
void SIMD(list_matrix_rows)(const float *a, int64_t count, int64_t row_stride, int64_t depth,
                            int64_t k_stride, const float **rows, float *copies);

/* The panel of a product of `columns` that starts at `column`. */
static inline product product_from(const product *p, int64_t column, int64_t columns) {
    product part = *p;
    part.panel += p->is_alone ? 0 : column * p->run_length;
    part.width = min_i64(PANEL_WIDTH, columns - column);
    part.panels_after = (columns - column - 1) / PANEL_WIDTH;
    part.bias = p->bias ? p->bias + column : NULL;
    part.residual = p->residual ? p->residual + column : NULL;
    part.out += column;
    return part;
}

/* Points the product at the step's bias, residual and output, from this row and column on. */
static inline void product_aim(product *p, const call *c, int64_t row, int64_t column) {
    const tensor *bias = call_bias(c), *residual = call_residual(c);
    int64_t offset = row * p->out_stride + column;
    p->bias = tensor_present(bias) ? (const float *)bias->data + column : NULL;
    p->residual = tensor_present(residual) ? (const float *)residual->data + offset : NULL;
    p->activation = &c->fused.activation;
    p->out = (float *)c->out[0].data + offset;
}

#endif
