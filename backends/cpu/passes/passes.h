/* Rewrites that depend on the CPU's caches or on our own kernels. They follow graph/passes. */
#ifndef TARN_BACKENDS_CPU_PASSES_PASSES_H
#define TARN_BACKENDS_CPU_PASSES_PASSES_H

#include "backends/cpu/passes/batch_sections.h"

/* For a blueprint. Moves a Concat, and a BatchNormalization or a gate, into the pointwise Conv that
 * they feed. */
TARN_MUST_USE tarn_status *fuse_prologues(graph *g);

/* Lists the sections, in order, and gives their nodes slices of the batch. This is the last pass:
 * only the sections connect the graph afterwards. */
TARN_MUST_USE tarn_status *slice_batches(graph *g, const cpu_description *cpu, region *scratch,
                                         list *sections);

#endif
