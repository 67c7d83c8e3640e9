/* QuantizeLinear and DequantizeLinear. Both take the data, a scale and a zero point. */
#ifndef TARN_GRAPH_OPS_QUANT_QUANTIZE_H
#define TARN_GRAPH_OPS_QUANT_QUANTIZE_H

#include "graph/op.h"

typedef struct quantize_params {
    int64_t axis;
    int64_t block_size;     /* 0 unless the scales are blocked */
    tarn_dtype output_type; /* undefined if the inputs decide */
    tarn_dtype precision;   /* of QuantizeLinear's division; `infer` fills in the default */
    cast_rules rules;
    /* The data is [outer][length][inner], and element (o, a, i) has the scale and zero point at
     * o * scale_strides[0] + a / block * scale_strides[1] + i * scale_strides[2]. With one scale,
     * outer and length are 1. */
    int64_t outer, length, inner;
    int64_t block;
    int64_t scale_strides[3];
} quantize_params;

#endif
