/* Rewrites that depend on the CPU's caches or on our own kernels. They follow graph/passes. */
#ifndef TARN_BACKENDS_CPU_PASSES_PASSES_H
#define TARN_BACKENDS_CPU_PASSES_PASSES_H

#include "backends/cpu/passes/batch_sections.h"

/* Whether it is a DequantizeLinear of weights, which must not be folded before the next pass. */
bool dequantises_weights(const node *n);

/* At load time. A Conv or product of two dequantised operands becomes one of integers, a product
 * with only its weights so becomes MatMulNBits, and a Gather picks from the integers. */
TARN_MUST_USE tarn_status *keep_weights_narrow(graph *g, region *scratch);

/* For a blueprint, before fuse_patterns: integer products that are scaled afterwards, and MatMul of
 * two dequantised variables. */
TARN_MUST_USE tarn_status *recognise_integer_products(graph *g);

/* For a blueprint, after fuse_patterns. Removes the float32 between DequantizeLinear and
 * QuantizeLinear. */
TARN_MUST_USE tarn_status *keep_tensors_in_bytes(graph *g);

/* For a blueprint. Moves a Concat, and a BatchNormalization or a gate, into the pointwise Conv that
 * they feed. */
TARN_MUST_USE tarn_status *fuse_prologues(graph *g);

/* For a blueprint, after every pass that looks for element-wise nodes. Makes one node of each group
 * of them whose inner results nothing else reads. */
TARN_MUST_USE tarn_status *fuse_formulas(graph *g, region *scratch);

/* Lists the sections, in order, and gives their nodes slices of the batch. This is the last pass:
 * only the sections connect the graph afterwards. */
TARN_MUST_USE tarn_status *slice_batches(graph *g, const cpu_description *cpu, region *scratch,
                                         list *sections);

#endif
