/* Engine "quantized_conv", for ConvInteger and QLinearConv, whose params are conv_params, and
 * "quantized_matmul", for MatMulInteger and QLinearMatMul, whose params are matmul_params.
 *
 * sum = bias + the sum of (a - a's zero point) * (b - b's zero point), which wraps at 32 bits.
 * The Integer operators give the sum. The QLinear ones quantize sum * a's scale * b's scale. */
#ifndef TARN_GRAPH_OPS_QUANT_QUANTIZED_PRODUCT_H
#define TARN_GRAPH_OPS_QUANT_QUANTIZED_PRODUCT_H

#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/conv.h"

typedef struct quantized {
    tensor *data;
    const tensor *scale;
    const tensor *zero;
} quantized;

/* No pointer is NULL, but scales, zero points and the bias need not be present. */
typedef struct product_operands {
    quantized a, b, y;
    const tensor *bias;
} product_operands;

product_operands product_operands_of(const call *c);

/* A scale or zero point that has one value, or one for each filter. */
static inline double per_filter(const tensor *t, int64_t filter) {
    return tensor_present(t) ? tensor_real(t, tensor_count(t) == 1 ? 0 : filter) : 0;
}

/* Where the output's element (matrix, row, column) finds a scale or zero point of A or B. */
matrix_strides quantization_strides(const matmul_params *p, const tensor *t, bool of_a);

#endif
