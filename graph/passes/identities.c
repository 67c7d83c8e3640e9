#include "graph/passes/passes.h"

static bool is_constant_scalar(const edge *e, type_set types) {
    return edge_is_constant(e) && dtype_in(e->tensor.type, types) && tensor_count(&e->tensor) == 1;
}

static bool is_idle_dropout(const node *n) {
    if (!node_is(n, "Dropout") || (n->out[1] && n->out[1]->uses))
        return false;
    const edge *training = n->in[2];
    return !training ||
           (is_constant_scalar(training, TYPE(BOOL)) && !tensor_integer(&training->tensor, 0));
}

tarn_status *remove_idle_casts(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_has_engine(n, "cast") && n->in[0]->tensor.type == n->out[0]->tensor.type) {
            n->out[0]->replacement = n->in[0];
            n->op = NULL;
        }
    }
    graph_tidy(g);
    return NULL;
}

tarn_status *remove_identities(graph *g) {
    /* A training flag may itself come through an Identity, so those go first. */
    for (int dropouts = 0; dropouts <= 1; dropouts++) {
        for (size_t i = 0; i < g->nodes.count; i++) {
            node *n = graph_node(g, i);
            if (dropouts ? is_idle_dropout(n) : node_is(n, "Identity")) {
                n->out[0]->replacement = n->in[0];
                n->op = NULL;
            }
        }
        graph_tidy(g);
    }
    return NULL;
}
