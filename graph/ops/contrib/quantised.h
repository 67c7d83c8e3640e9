/* What the expansions of ONNX Runtime's 8-bit operators share. */
#ifndef TARN_GRAPH_OPS_CONTRIB_QUANTISED_H
#define TARN_GRAPH_OPS_CONTRIB_QUANTISED_H

#include "graph/ops/contrib/microsoft.h"

typedef struct quantised_edges {
    edge *data;
    edge *scale;
    edge *zero; /* may be NULL */
} quantised_edges;

static inline quantised_edges quantised_inputs(const parser *p, int data, int scale, int zero) {
    return (quantised_edges){node_input(p, data), node_input(p, scale), node_input(p, zero)};
}

/* To float32. It has one scale and one zero point. */
edge *emit_dequantised(parser *p, quantised_edges x);

/* Refuses a node that leaves out any of a set of INPUTs. For those that follow an optional one. */
TARN_MUST_USE tarn_status *require_quantised_inputs(const parser *p, uint32_t inputs);

#endif
