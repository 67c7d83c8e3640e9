/* Rewrites of the graph. Each gets and leaves a tidy graph, and does not enter subgraphs. */
#ifndef TARN_GRAPH_PASSES_PASSES_H
#define TARN_GRAPH_PASSES_PASSES_H

#include "graph/graph.h"

/* ---- At load time, when only constants have a type and shape. What a pass cannot show to be
 * valid, it leaves for `infer` to refuse. ---- */

/* Removes Identity, and Dropout that does not train and whose mask is unused. */
TARN_MUST_USE tarn_status *remove_identities(graph *g);

/* Folds BatchNormalization, or a constant factor or term for each channel, into the constant
 * weights of the Conv or matrix product before it. */
TARN_MUST_USE tarn_status *fold_channel_scales(graph *g);

/* ---- For a blueprint, when every edge has its type and shape. runtime/blueprint.h says what a
 * pass may rely on. It changes a node's attributes, from which `infer` makes the params afresh.
 * ---- */

/* Runs the passes below in order. The reference kernels go without those of transformers. */
TARN_MUST_USE tarn_status *fuse_patterns(graph *g, bool of_transformers);

/* Removes a Cast to the same type, and a Concat of which only one input is not empty. */
TARN_MUST_USE tarn_status *remove_idle_nodes(graph *g);

/* Makes one unary node of a Clip with constant bounds, and of activations that exporters write as
 * several operators. */
TARN_MUST_USE tarn_status *recognise_activations(graph *g);

/* Makes one LayerNormalization or RMSNormalization of the nodes that define it. */
TARN_MUST_USE tarn_status *recognise_norms(graph *g);

/* Makes one LogSoftmax of the six nodes that define it, which round a small logarithm to 0. */
TARN_MUST_USE tarn_status *recognise_log_softmaxes(graph *g);

/* Makes one node of two products with a Softmax between them, and the scales and masks before it.
 */
TARN_MUST_USE tarn_status *recognise_attention(graph *g);

/* Makes one node of x * cos + rotate_half(x) * sin. */
TARN_MUST_USE tarn_status *recognise_rotations(graph *g);

/* Makes one node of activation(a) * b, for operands of one shape. */
TARN_MUST_USE tarn_status *recognise_gated_units(graph *g);

/* Moves constant factors round a matrix product into its alpha. */
TARN_MUST_USE tarn_status *fold_factors_into_products(graph *g);

/* Moves an average pool ahead of the pointwise Conv before it, which then has fewer pixels. */
TARN_MUST_USE tarn_status *pool_before_pointwise(graph *g);

/* Moves a bias, a residual and an activation into the node whose output they follow. */
TARN_MUST_USE tarn_status *fuse_epilogues(graph *g);

/* ---- For a plan, whose params are its own. These turn copies into strides, which depend on the
 * sizes. ---- */

/* Runs the passes below in order. */
TARN_MUST_USE tarn_status *avoid_copies(graph *g);

/* Makes one pool over the original memory of a Transpose, a pool and the inverse Transpose. */
TARN_MUST_USE tarn_status *fuse_transposed_pools(graph *g);

/* Lets operators that take strides read and write through the views next to them. */
TARN_MUST_USE tarn_status *see_through_views(graph *g);

/* Makes one view of a Reshape that splits axes, a Transpose, and a Reshape that joins them, as in a
 * channel shuffle. It can keep its input's layout. No pass may take it for a Transpose afterwards.
 */
TARN_MUST_USE tarn_status *fuse_shuffles(graph *g);

#endif
