/* Keeps a large batch in cache.
 *
 * Where a sample's activations outweigh the weights, as in the early layers of a CNN, a run of
 * nodes is faster and needs less memory if it takes a few samples at a time from end to end. */
#ifndef TARN_BACKENDS_CPU_PASSES_BATCHES_H
#define TARN_BACKENDS_CPU_PASSES_BATCHES_H

#include "graph/graph.h"

/* An edge of the whole batch, and the one that stands for it within a section. */
typedef struct crossing {
    edge *whole;
    edge *slice;
} crossing;

/* Nodes [first, end), whose edges now hold `samples` of the `batch`. */
typedef struct batch_section {
    size_t first, end;
    int64_t batch, samples;
    list entering, leaving; /* of crossing */
} batch_section;

/* Lists the sections, in order. This is the last pass: only they connect the graph afterwards. */
TARN_MUST_USE tarn_status *slice_batches(graph *g, int threads, region *scratch, list *sections);

#endif
