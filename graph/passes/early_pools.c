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
    return p->kind == POOL_AVERAGE && tensor_count(&n->out[0]->tensor);
}

static void swap(graph *g, node *conv, node *mean) {
    edge *x = conv->in[0], *between = conv->out[0], *y = mean->out[0];
    pool *p = &((pool_params *)mean->params)->pool;
    window *w = &((conv_params *)conv->params)->window;
    p->axes[1] = window_identity(x->tensor.shape.dims[1]);
    between->tensor.shape = pool_output_shape(p);
    for (int a = 0; a < w->rank; a++)
        w->axes[a] = window_identity(p->axes[a + 2].out);
    mean->in[0] = x;
    mean->out[0] = conv->in[0] = between;
    conv->out[0] = y;
    between->producer = mean;
    y->producer = conv;
    swap_places(g, conv, mean);
}

tarn_status *pool_before_pointwise(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_has_engine(n, "pool") && n->in[0]->uses == 1 &&
            is_pointwise_conv(n->in[0]->producer) && is_spatial_mean(n))
            swap(g, n->in[0]->producer, n);
    }
    graph_tidy(g);
    return NULL;
}
