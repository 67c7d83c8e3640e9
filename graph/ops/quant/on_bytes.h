/* Operators that passes make of a float32 one between DequantizeLinear and QuantizeLinear. They do
 * not round to float32 on the way, so an element near a tie may differ from theirs by one step. */
#ifndef TARN_GRAPH_OPS_QUANT_ON_BYTES_H
#define TARN_GRAPH_OPS_QUANT_ON_BYTES_H

#include "graph/ops/math/broadcast.h"
#include "graph/ops/nn/pool.h"

/* A byte stands for (byte - zero) * scale. */
typedef struct byte_scale {
    tarn_dtype type;
    int32_t zero;
    float scale;
} byte_scale;

/* Engine "byte_function": a clamp of one input, or of the sum, difference or product of two that
 * broadcast. */
typedef struct byte_function_params {
    byte_scale in[2], out;
    binary_function binary;
    unary activation;
} byte_function_params;

extern const op_def byte_function_op;

/* Engine "byte_table": any function of one input. */
typedef struct byte_table_params {
    tarn_dtype type; /* of the output */
    uint8_t table[UINT8_MAX + 1];
} byte_table_params;

extern const op_def byte_table_op;

/* Engine "byte_average". */
typedef struct byte_average_params {
    pool_params twin;
    const op_def *twin_op;
    byte_scale in, out;
} byte_average_params;

/* Its `infer` declines windows that the pooling engine does better in float32. */
extern const op_def byte_average_op;

#endif
