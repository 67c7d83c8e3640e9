#include "graph/ops/math/matmul.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

static tarn_status *fold_factors(graph *g, node *n) {
    void *attributes;
    TRY(own_attributes(g, n, &attributes));
    float *alpha = &((matmul_params *)attributes)->alpha;
    for (int k = 0; k < 2; k++) {
        edge *earlier = n->in[k]->uses == 1 ? take_factor(n->in[k]->producer, alpha) : NULL;
        n->in[k] = earlier ? earlier : n->in[k];
    }
    node *reader = edge_only_reader(n->out[0]);
    return reader && take_factor(reader, alpha) ? absorb(g, n, reader) : NULL;
}

tarn_status *fold_factors_into_products(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_is(n, "MatMul") && n->out[0]->tensor.type == TARN_FLOAT32)
            TRY(fold_factors(g, n));
    }
    graph_tidy(g);
    return NULL;
}
