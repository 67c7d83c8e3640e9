/* Rewrites of the graph. Each gets and leaves a tidy graph, and does not enter subgraphs. */
#ifndef TARN_GRAPH_PASSES_PASSES_H
#define TARN_GRAPH_PASSES_PASSES_H

#include "graph/graph.h"

/* ---- At load time, when only constants have a type and shape. What a pass cannot show to be
 * valid, it leaves for `infer` to refuse. ---- */

/* Removes Identity, and Dropout that does not train and whose mask is unused. */
TARN_MUST_USE tarn_status *remove_identities(graph *g);

/* Folds BatchNormalization into the constant weights of the Conv or Gemm before it. */
TARN_MUST_USE tarn_status *fold_batch_norms(graph *g);

/* ---- At plan time, when every edge has its type and shape, and params are the plan's own. ---- */

/* Runs the passes below in order. */
TARN_MUST_USE tarn_status *optimise_plan(graph *g);

/* Makes one pool over the original memory of a Transpose, a pool and the inverse Transpose. */
TARN_MUST_USE tarn_status *fuse_transposed_pools(graph *g);

/* Makes one unary node of a Clip with constant bounds, and of activations that exporters write as
 * several operators. */
TARN_MUST_USE tarn_status *recognise_activations(graph *g);

/* Makes one LayerNormalization of the nine nodes that exporters wrote before opset 17. */
TARN_MUST_USE tarn_status *recognise_layer_norms(graph *g);

/* Makes one LogSoftmax of the six nodes that define it, which round a small logarithm to 0. */
TARN_MUST_USE tarn_status *recognise_log_softmaxes(graph *g);

/* Moves Transposes and constant factors round a matrix product into its strides and alpha. */
TARN_MUST_USE tarn_status *fold_into_products(graph *g);

/* Moves an average pool ahead of the pointwise Conv before it, which then has fewer pixels. */
TARN_MUST_USE tarn_status *pool_before_pointwise(graph *g);

/* Moves a bias, a residual and an activation into the node whose output they follow. */
TARN_MUST_USE tarn_status *fuse_epilogues(graph *g);

/* Makes one view of a Reshape that splits axes, a Transpose, and a Reshape that joins them, as in a
 * channel shuffle. It can keep its input's layout. No pass may take it for a Transpose afterwards.
 */
TARN_MUST_USE tarn_status *fuse_shuffles(graph *g);

#endif
