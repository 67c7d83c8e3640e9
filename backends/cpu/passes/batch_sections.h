/* Keeps a large batch in cache.
 *
 * Where a sample's activations outweigh the weights, as in the early layers of a CNN, a run of
 * nodes is faster and needs less memory if it takes a few samples at a time from end to end. */
#ifndef TARN_BACKENDS_CPU_PASSES_BATCH_SECTIONS_H
#define TARN_BACKENDS_CPU_PASSES_BATCH_SECTIONS_H

#include "backends/cpu/support/cpu.h"
#include "graph/graph.h"

/* An edge of the whole batch, and the one that stands for it within a section. */
typedef struct crossing {
    edge *whole;
    edge *slice;
} crossing;

/* Nodes [first, end), which take `samples` of the `batch` at a time. */
typedef struct batch_section {
    size_t first, end;
    int64_t batch, samples;
    list entering, leaving; /* of crossing */
} batch_section;

/* Of the nodes from `first` on that share a batch, the run that gains most; `samples` is the whole
 * batch if none gains. Returns where to look next. */
size_t find_batch_section(const graph *g, size_t first, const cpu_description *cpu,
                          batch_section *best);

#endif
