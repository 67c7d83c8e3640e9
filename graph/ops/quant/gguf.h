/* DequantizePacked: a tensor that is stored as blocks in one of GGUF's formats. */
#ifndef TARN_GRAPH_OPS_QUANT_GGUF_H
#define TARN_GRAPH_OPS_QUANT_GGUF_H

#include "graph/op.h"

/* X(name, elements of a block, its bytes) */
/* clang-format off */
#define GGUF_FORMATS(X) \
    X(q4_0, 32, 18) X(q4_1, 32, 20) X(q5_0, 32, 22) X(q5_1, 32, 24) \
    X(q8_0, 32, 34) X(q8_1, 32, 36) X(q2_k, 256, 84) X(q3_k, 256, 110) \
    X(q4_k, 256, 144) X(q5_k, 256, 176) X(q6_k, 256, 210) X(q8_k, 256, 292) \
    X(iq1_s, 256, 50) X(iq1_m, 256, 56) X(iq2_xxs, 256, 66) X(iq2_xs, 256, 74) \
    X(iq2_s, 256, 82) X(iq3_xxs, 256, 98) X(iq3_s, 256, 110) X(iq4_nl, 32, 18) \
    X(iq4_xs, 256, 136) X(tq1_0, 256, 54) X(tq2_0, 256, 66) X(mxfp4, 32, 17) \
    X(nvfp4, 64, 36) X(q1_0, 128, 18) X(q2_0, 64, 18)
/* clang-format on */

enum { GGUF_MOST_ELEMENTS = 256 };

typedef struct gguf_params {
    int format; /* its place in GGUF_FORMATS */
    int64_t block_elements;
    int64_t block_bytes;
    tarn_dtype type;
    shape shape;
} gguf_params;

#endif
