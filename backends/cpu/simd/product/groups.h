/* Convolution whose groups are so small that a vector holds whole ones.
 *
 * A vector of inputs is multiplied lane by lane, once for each "diagonal" of its groups' filters.
 * In diagonal d, lane i has the weight that filter i ^ d gives to channel i. So lanes only move
 * after the last tap, when each diagonal's sums go to their filters. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_GROUPS_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_GROUPS_H

#include "backends/cpu/simd/product/panel.h"
#include "graph/ops/nn/conv.h"

static inline bool has_small_groups(const call *c) {
    const tensor *w = &c->in[1];
    int64_t groups = ((const conv_params *)c->params)->groups, size = w->shape.dims[1];
    return groups > 1 && w->type == TARN_FLOAT32 && w->constancy != VARIABLE &&
           w->shape.dims[0] == groups * size && size >= PANEL_VECTORS && LANES % size == 0;
}

/* As [vector][diagonal / PANEL_VECTORS][tap][diagonal % PANEL_VECTORS][lane], in whole panels. */
TARN_MUST_USE tarn_status *SIMD(pack_small_groups)(prepare_context *context, const tensor *weights,
                                                   size_t bytes, void **packed);

/* Each run is a tap, and `run_length` is the size of a group. */
void SIMD(multiply_small_groups)(const product *p);

#endif
