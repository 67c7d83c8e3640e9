/* Weights of a few bits, with a scale for each block of them. They are read as they are stored.
 *
 * Engine "block_matmul", for MatMulNBits and MatMulBnb4: output = activation(A W^T + bias +
 * residual), where W has a row of `depth` weights for each of the output's columns. Engine
 * "GatherBlockQuantized". */
#ifndef TARN_GRAPH_OPS_CONTRIB_QUANTISED_BLOCKS_H
#define TARN_GRAPH_OPS_CONTRIB_QUANTISED_BLOCKS_H

#include "graph/op.h"

/* What a weight's bits stand for, before the scale. */
typedef enum block_coding {
    /* The code less a zero point. A byte's first weight is in its low bits, and each row is padded
     * to whole blocks. */
    CODING_LINEAR,
    /* One of 16 levels. A byte's first weight is in its high bits, and blocks run on from one row
     * into the next. */
    CODING_FP4,
    CODING_NF4,
} block_coding;

typedef struct block_format {
    block_coding coding;
    int bits;
    int64_t block_size;
    int64_t depth;
} block_format;

static inline int64_t blocks_in_row(const block_format *f) {
    return ceil_div(f->depth, f->block_size);
}

/* What holds a row of `count` codes. */
static inline int64_t bytes_of_codes(int64_t count, int bits) {
    return ceil_div(count * bits, 8);
}

enum block_matmul_input {
    BLOCK_CODES = 1,
    BLOCK_SCALES,
    BLOCK_ZEROS,  /* codes, in rows of whole bytes, or floats; default: the middle code */
    BLOCK_GROUPS, /* for each position in a row, the block whose scale and zero point it has */
    BLOCK_BIAS,
};

typedef struct block_matmul_params {
    block_format format;
    int64_t columns;
    bool allows_bytes; /* A may be rounded to int8, with a scale for each block or part of one */
    /* Set by `infer`. */
    int64_t rows;
    bool no_weights; /* the file leaves them empty, which means zeros */
} block_matmul_params;

enum block_gather_input { BLOCK_GATHER_INDICES = 1, BLOCK_GATHER_SCALES, BLOCK_GATHER_ZEROS };

typedef struct block_gather_params {
    int64_t gather_axis;
    int64_t block_axis;
    int64_t block_size;
    /* Of a code. uint8 data and zero points are packed along their last axis; for any other type
     * `infer` sets 0, and an element is a code. */
    int bits;
    shape table; /* the data's shape, counted in codes; set by `infer` */
} block_gather_params;

TARN_MUST_USE tarn_status *check_block_size(int64_t size);
TARN_MUST_USE tarn_status *parse_code_bits(parser *p, const char *name, int fallback, int *bits);

#endif
