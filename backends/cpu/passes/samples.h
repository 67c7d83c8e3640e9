/* Which nodes treat each sample of a batch on its own. The batch is axis 0. */
#ifndef TARN_BACKENDS_CPU_PASSES_SAMPLES_H
#define TARN_BACKENDS_CPU_PASSES_SAMPLES_H

#include "graph/graph.h"

/* The batch size, if each sample of the node's outputs needs only the same sample of its variable
 * inputs, and all of its constants; else 0. */
int64_t node_batch(const node *n);

/* Changes the params of such a node to run on `samples` at a time, before its edges change. */
void node_set_batch(node *n, int64_t samples);

#endif
