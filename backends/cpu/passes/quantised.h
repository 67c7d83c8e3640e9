/* What the passes over quantised graphs share. */
#ifndef TARN_BACKENDS_CPU_PASSES_QUANTISED_H
#define TARN_BACKENDS_CPU_PASSES_QUANTISED_H

#include "graph/ops/contrib/quantised_blocks.h"
#include "graph/ops/quant/on_bytes.h"
#include "graph/ops/quant/quantize.h"
#include "graph/passes/patterns.h"

/* The DequantizeLinear that makes `e`, or NULL. Takes NULL. */
static inline node *dequantiser_of(const edge *e) {
    return e && node_is(e->producer, "DequantizeLinear") ? e->producer : NULL;
}

/* Whether a QuantizeLinear or DequantizeLinear, which may be NULL, goes between float32 and bytes
 * by one ordinary, constant scale. It also serves at load time. */
bool read_byte_scale(const node *n, byte_scale *result);

static inline bool is_plain_arithmetic(const node *n) {
    return n && (node_is(n, "Add") || node_is(n, "Sub") || node_is(n, "Mul")) &&
           broadcasts_plainly(n);
}

/* ---- byte_tables.c ---- */

/* The bytes of which `real`, once it is quantised, is the function `p`; NULL if there are none. */
edge *find_byte_table(edge *real, byte_scale out, byte_table_params *p);

/* ---- block_weights.c ---- */

/* A product's weights that a DequantizeLinear makes of constants. */
typedef struct dequantised_weights {
    node *source;
    quantize_params params; /* as `infer` resolves them */
    bool transposed;        /* a matrix is stored as [columns, depth] */
} dequantised_weights;

/* The inputs of a MatMulNBits. Each node that shares the weights takes the same. */
typedef struct block_edges {
    edge *codes, *scales, *zeros;
    block_matmul_params params;
} block_edges;

/* Leaves `result` with no codes if MatMulNBits cannot hold these weights. */
TARN_MUST_USE tarn_status *convert_to_blocks(graph *g, const dequantised_weights *w,
                                             block_edges *result);

#endif
