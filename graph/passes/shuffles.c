#include "graph/ops/movement/view.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

static tarn_status *fuse_shuffle(graph *g, node *transpose) {
    const node *before = made_by(transpose->in[0], "Reshape");
    node *after = edge_only_reader(transpose->out[0]);
    if (!before || !node_is(after, "Reshape") || after->in[0] != transpose->out[0] ||
        !tensor_count(&after->out[0]->tensor))
        return NULL;
    const shape *split = &transpose->in[0]->tensor.shape;
    view *v = &((view_params *)transpose->params)->view, parts = {split->rank}, joined = *v;
    for (int a = 0; a < split->rank; a++)
        parts.axes[a].length = split->dims[a];
    if (!view_split(&parts, &before->in[0]->tensor.shape) ||
        !view_split(&joined, &after->out[0]->tensor.shape))
        return NULL;
    for (int a = 0; a < v->rank; a++)
        v->axes[a] = parts.axes[v->axes[a].source];
    transpose->in[0] = before->in[0];
    return absorb(g, transpose, after);
}

tarn_status *fuse_shuffles(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        if (node_is(graph_node(g, i), "Transpose"))
            TRY(fuse_shuffle(g, graph_node(g, i)));
    }
    graph_tidy(g);
    return NULL;
}
