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

/* The input that a node only hands on, or NULL. */
static edge *handed_on(const node *n) {
    if (node_has_engine(n, "cast"))
        return n->in[0]->tensor.type == n->out[0]->tensor.type ? n->in[0] : NULL;
    edge *only = NULL;
    for (int i = 0; node_is(n, "Concat") && i < n->inputs; i++) {
        if (only && tensor_count(&n->in[i]->tensor))
            return NULL;
        only = tensor_count(&n->in[i]->tensor) ? n->in[i] : only;
    }
    return only;
}

tarn_status *remove_idle_nodes(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        edge *same = handed_on(n);
        if (same) {
            n->out[0]->replacement = same;
            n->op = NULL;
        }
    }
    graph_tidy(g);
    return NULL;
}

/* What an expanded operator or a function gives keeps the name that the file has for it. */
static void hand_names_back(const graph *g) {
    for (size_t i = g->nodes.count; i-- > 0;) {
        const node *n = graph_node(g, i);
        if (node_is(n, "Identity") && n->in[0]->is_inner)
            n->in[0]->name = n->out[0]->name;
    }
}

tarn_status *remove_identities(graph *g) {
    hand_names_back(g);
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
