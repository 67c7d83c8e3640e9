/* Quantized convolution and matrix products, as one product of int16 matrices.
 *
 * Both operands are widened as their zero points come off, and are multiplied in pairs. That is
 * exact on every CPU, whereas x86's byte products saturate without VNNI. A convolution's rows are
 * the patches of a channels-last input, and its columns are the filters. */
#ifndef TARN_BACKENDS_CPU_SIMD_QUANT_PRODUCT_H
#define TARN_BACKENDS_CPU_SIMD_QUANT_PRODUCT_H

#include "backends/backend.h"
#include "backends/cpu/simd/quant/bytes.h"
#include "graph/ops/quant/quantized_product.h"

enum {
    PANEL_COLUMNS = 2 * LANES, /* columns whose weights lie together */
    REGISTER_ROWS = 4,         /* rows whose sums stay in registers */
    BLOCK_ROWS = 24,           /* rows that a thread widens at a time */
};

/* Several products of a matrix of `rows` by `depth` with one of `depth` by `columns`. */
typedef struct integer_product {
    const conv_params *conv; /* one of these two is NULL */
    const matmul_params *matmul;
    product_operands operands;
    int64_t matrices; /* the groups, or the batch */
    int64_t rows, depth, columns;
    /* One filter for each channel. This is one matrix whose columns each read their own channel. */
    bool depthwise;
    int64_t pairs;      /* of weights in a column */
    int64_t row_length; /* of a widened row */
    int64_t panels, blocks;

    /* [matrices][panels][pairs][PANEL_COLUMNS][2]. Made at each run, unless the weights are
     * constant. */
    int16_t *weights;
    size_t weight_scratch;
    int16_t *widened; /* a block for each thread */
    /* For each filter or column, and a panel more. */
    float *scales;
    int32_t *biases;
    int a_zero;
    byte_range y_range;
} integer_product;

static inline size_t weight_bytes(const integer_product *product) {
    return (size_t)(product->matrices * product->panels * product->pairs * PANEL_COLUMNS) * 2 *
           sizeof(int16_t);
}

/* The filters of all groups, or the columns. */
static inline int64_t line_count(const integer_product *product) {
    return product->conv ? product->matrices * product->columns : product->columns;
}

/* ---- widen.c ---- */

void SIMD(widen_weights)(const integer_product *product, int16_t *packed);

/* Writes `row_length` elements. */
void SIMD(widen_row)(const integer_product *product, int64_t matrix, int64_t row, int16_t *to);

/* ---- multiply.c ---- */

tarn_status *SIMD(run_integer_product)(step *s);

#endif
