/* Engine "quantized_conv", for ConvInteger and QLinearConv, whose params are conv_params, and
 * "quantized_matmul", for MatMulInteger and QLinearMatMul, whose params are matmul_params.
 *
 * sum = bias + the sum of (a - a's zero point) * (b - b's zero point), which wraps at 32 bits.
 * The Integer operators give the sum. The QLinear ones quantize sum * a's scale * b's scale.
 *
 * Passes make the scaled operators. Those add a float32 bias and a residual to that product, and
 * apply an activation. They give float32, or with an output scale bytes; then there is no residual,
 * and the activation only clamps. */
#ifndef TARN_GRAPH_OPS_QUANT_QUANTIZED_PRODUCT_H
#define TARN_GRAPH_OPS_QUANT_QUANTIZED_PRODUCT_H

#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/conv.h"

typedef struct quantized {
    tensor *data;
    const tensor *scale;
    const tensor *zero;
} quantized;

/* No pointer is NULL, but scales, zero points, biases and the residual need not be present. */
typedef struct product_operands {
    quantized a, b, y;
    const tensor *bias, *real_bias, *residual;
    const unary *activation;
} product_operands;

/* Of the QLinear operators, and the scaled ones. Each operand is followed by its scale and its zero
 * point. */
enum scaled_input {
    SCALED_A = 0,
    SCALED_B = 3,
    SCALED_Y_SCALE = 6,
    SCALED_Y_ZERO,
    SCALED_BIAS,
    SCALED_REAL_BIAS,
    SCALED_INPUTS,
};

extern const op_def scaled_conv_op, scaled_matmul_op;

/* Whether `s` broadcasts to a convolution's output with one value for each channel. */
bool runs_along_channels(const shape *s, const shape *out);

/* No sum of this many products can wrap. */
enum { SAFE_DEPTH = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* For a product of two variables that was float32: its `infer` declines more than SAFE_DEPTH. */
extern const op_def shallow_matmul_op;

product_operands product_operands_of(const call *c);

/* A scale or zero point that has one value, or one for each filter. */
static inline double per_filter(const tensor *t, int64_t filter) {
    return tensor_present(t) ? tensor_real(t, tensor_count(t) == 1 ? 0 : filter) : 0;
}

static inline double scale_at(const tensor *t, int64_t filter) {
    return tensor_present(t) ? per_filter(t, filter) : 1;
}

/* Where the output's element (matrix, row, column) finds a scale or zero point of A or B. */
matrix_strides quantization_strides(const matmul_params *p, const tensor *t, bool of_a);

#endif
