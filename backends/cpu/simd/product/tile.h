/* The register-blocked inner loops of matrix products and convolutions. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_TILE_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_TILE_H

#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"
#include "graph/unary.h"

#include <math.h>

/* The sums, one row of a panel and one broadcast element together fill the vector registers. */
#ifdef __aarch64__
enum { PANEL_VECTORS = 4 };
#else
enum { PANEL_VECTORS = 2 };
#endif
enum { TILE_ROWS = 6, PANEL_WIDTH = PANEL_VECTORS * LANES };

typedef vfloat tile_sums[TILE_ROWS][PANEL_VECTORS];

/* Adds element `k` of each of `height` rows, times the first `vectors` of a row of a panel, to the
 * sums. */
INLINE void tile_step(const int height, const int vectors, const float *const *rows, int64_t k,
                      const float *panel, tile_sums sums) {
    vfloat weights[PANEL_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++)
        weights[v] = vload(panel + v * LANES);
#pragma GCC unroll 8
    for (int r = 0; r < height; r++) {
        vfloat x = vsplat(rows[r][k]);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++)
            sums[r][v] = vfma(x, weights[v], sums[r][v]);
    }
}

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
    const float *panel;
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

/* Column c sums element c of each run times the panel's [run][c]. `run_length` is not read. */
void SIMD(multiply_depthwise)(const product *p);

struct gemm;
void SIMD(native_gemm)(const struct gemm *g);

/* The faster kernel for the depthwise convolutions that it accepts. */
TARN_MUST_USE tarn_status *SIMD(prepare_depthwise)(prepare_context *context, step *s);

/* Writes `count` pixels of the input of a "prologue_conv" call, from pixel `first` of the batch. */
void SIMD(run_prologue)(const call *c, int64_t first, int64_t count, float *to);

/* The activations that a kernel applies as it stores its sums. */
static inline bool is_clamp(const unary *u) {
    return u->function == UNARY_None || u->function == UNARY_Relu || u->function == UNARY_Clip;
}

typedef struct clamp_bounds {
    vfloat low, high;
} clamp_bounds;

INLINE clamp_bounds clamp_bounds_of(const unary *u) {
    if (u->function == UNARY_Clip)
        return (clamp_bounds){vsplat(u->a), vsplat(u->b)};
    return (clamp_bounds){vsplat(u->function == UNARY_Relu ? 0 : -INFINITY), vsplat(INFINITY)};
}

/* Keeps NaN. */
INLINE vfloat clamp_to(clamp_bounds b, vfloat x) {
    return vmin(b.high, vmax(b.low, x));
}

bool SIMD(product_has_activation)(const unary *u);

/* The two above only clamp. Other activations want long spans, so this applies them after a block's
 * last panel, to that and the `earlier_columns` before it. */
void SIMD(product_activate)(const product *p, int64_t earlier_columns);

/* Packs from[k * k_stride + c * column_stride], which may be misaligned, for k below `depth` and c
 * below `width`. */
void SIMD(pack_panel)(const void *from, int64_t depth, int64_t k_stride, int64_t width,
                      int64_t column_stride, float *panel);

/* Points `rows` at `count` rows of a[r * row_stride + k * k_stride], for k below `depth`. Rows that
 * are not contiguous are gathered into `copies`. */
void SIMD(list_matrix_rows)(const float *a, int64_t count, int64_t row_stride, int64_t depth,
                            int64_t k_stride, const float **rows, float *copies);

/* How many rows to take against each panel in turn: a multiple of TILE_ROWS whose `row_floats` each
 * stay in the second-level cache. The number of blocks aims at a multiple of `shares`. */
static inline int64_t block_height(int64_t rows, int64_t row_floats, int64_t shares) {
    int64_t most = clamp_i64(48 * 1024 / row_floats, 8 * TILE_ROWS, 40 * TILE_ROWS);
    int64_t blocks = round_up(max_i64((rows + most / 2) / most, 1), shares);
    return round_up(ceil_div(rows, blocks), TILE_ROWS);
}

/* Points the product at the step's bias, residual and output, from this row and column on. */
static inline void product_aim(product *p, const call *c, int64_t row, int64_t column) {
    const tensor *bias = &c->in[BIAS_INPUT], *residual = &c->in[RESIDUAL_INPUT];
    int64_t offset = row * p->out_stride + column;
    p->bias = tensor_present(bias) ? (const float *)bias->data + column : NULL;
    p->residual = tensor_present(residual) ? (const float *)residual->data + offset : NULL;
    p->activation = &((const epilogue *)c->params)->activation;
    p->out = (float *)c->out[0].data + offset;
}

#endif
