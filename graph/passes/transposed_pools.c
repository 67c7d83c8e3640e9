#include "graph/ops/movement/view.h"
#include "graph/ops/nn/pool.h"
#include "graph/passes/passes.h"

static const view *view_of(const node *transpose) {
    return &((const view_params *)transpose->params)->view;
}

static bool undoes(const view *second, const view *first) {
    for (int a = 0; a < second->rank; a++) {
        if (first->axes[second->axes[a].source].source != a)
            return false;
    }
    return true;
}

static void absorb_transposes(node *n) {
    node *before = n->in[0]->producer, *after = edge_only_reader(n->out[0]);
    if (!node_is(before, "Transpose") || !node_is(after, "Transpose") ||
        !undoes(view_of(after), view_of(before)))
        return;
    /* Which of equal values wins depends on the order of the axes. */
    if (n->outputs > 1 && n->out[1]) {
        if (n->out[1]->uses)
            return;
        n->out[1] = NULL;
    }
    pool *p = &((pool_params *)n->params)->pool;
    pool transposed = *p;
    pool_start(p, &before->in[0]->tensor.shape);
    for (int a = 0; a < p->rank; a++)
        p->axes[view_of(before)->axes[a].source] = transposed.axes[a];
    n->in[0] = before->in[0];
    n->out[0] = after->out[0];
    n->out[0]->producer = n;
    after->op = NULL;
}

tarn_status *fuse_transposed_pools(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        if (node_has_engine(graph_node(g, i), "pool"))
            absorb_transposes(graph_node(g, i));
    }
    graph_tidy(g);
    return NULL;
}
