#include "graph/ops/nn/conv.h"
#include "graph/ops/nn/pool.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* Without padding, the weights of an average sum to 1, so it keeps a bias as it is. */
static bool is_spatial_mean(const node *n) {
    const pool *p = &((const pool_params *)n->params)->pool;
    for (int a = 0; a < p->rank; a++) {
        const window_axis *axis = &p->axes[a];
        if (axis->pad_begin || axis->pad_end || (a < 2 && !window_is_identity(axis)))
            return false;
    }
    auto_pad padding = ((const pool_params *)n->params)->window.auto_pad;
    return padding != PAD_SAME_UPPER && padding != PAD_SAME_LOWER && p->kind == POOL_AVERAGE &&
           tensor_count(&n->out[0]->tensor);
}

static tarn_status *swap(graph *g, node *conv, node *mean) {
    edge *x = conv->in[0], *y = mean->out[0], *between;
    TRY(graph_add_edge(g, x->name, &between));
    between->tensor = y->tensor;
    between->tensor.shape.dims[1] = x->tensor.shape.dims[1];
    between->sized_by_producer = true;
    mean->in[0] = x;
    mean->out[0] = conv->in[0] = between;
    conv->out[0] = y;
    between->producer = mean;
    y->producer = conv;
    swap_places(g, conv, mean);
    return NULL;
}

tarn_status *pool_before_pointwise(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_has_engine(n, "pool") && n->in[0]->uses == 1 &&
            is_pointwise_conv(n->in[0]->producer) && is_spatial_mean(n))
            TRY(swap(g, n->in[0]->producer, n));
    }
    graph_tidy(g);
    return NULL;
}
