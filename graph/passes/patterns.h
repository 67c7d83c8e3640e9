/* What passes use to match and replace a pattern. */
#ifndef TARN_GRAPH_PASSES_PATTERNS_H
#define TARN_GRAPH_PASSES_PATTERNS_H

#include "graph/graph.h"
#include "graph/ops/nn/conv.h"

#include <math.h>

static inline bool close_to(double value, double wanted) {
    return fabs(value - wanted) <= 1e-6 * fabs(wanted);
}

static inline bool is_scalar(const edge *e) {
    return edge_is_constant(e) && tensor_count(&e->tensor) == 1;
}

static inline bool is_number(const edge *e, double wanted) {
    return is_scalar(e) && close_to(tensor_real(&e->tensor, 0), wanted);
}

/* The node that makes `e`, if it is an `op_name` whose result has no other use. */
static inline const node *made_by(const edge *e, const char *op_name) {
    return e && e->uses == 1 && node_is(e->producer, op_name) ? e->producer : NULL;
}

/* The operand beside the constant `number` in a commutative node, which may be NULL. */
static inline edge *beside(const node *n, double number) {
    if (!n)
        return NULL;
    return is_number(n->in[1], number) ? n->in[0] : is_number(n->in[0], number) ? n->in[1] : NULL;
}

/* A float32 Conv that only mixes the channels of each position. Takes NULL. */
static inline bool is_pointwise_conv(const node *n) {
    if (!node_has_engine(n, "Conv"))
        return false;
    const conv_params *p = n->params;
    for (int a = 0; a < p->window.rank; a++) {
        if (!window_is_identity(&p->window.axes[a]) || p->window.axes[a].pad_end)
            return false;
    }
    const tensor *x = &n->in[0]->tensor;
    return p->groups == 1 && x->type == TARN_FLOAT32 && tensor_count(x);
}

/* Exchanges two nodes' places in the order. */
static inline void swap_places(graph *g, node *a, node *b) {
    size_t position = a->position;
    a->position = b->position;
    b->position = position;
    g->nodes.items[a->position] = a;
    g->nodes.items[b->position] = b;
}

/* A float32 constant with one reader, whose data is the caller's to fill. */
static inline tarn_status *add_constant(graph *g, const char *name, constancy lifetime,
                                        const shape *s, edge **result) {
    TRY(graph_add_edge(g, name, result));
    tensor *t = &(*result)->tensor;
    *t = (tensor){.type = TARN_FLOAT32, .constancy = lifetime, .shape = *s};
    (*result)->uses = 1;
    return region_buffer(g->memory, tensor_bytes(t), &t->data);
}

/* Gives `n` its reader's output, and removes the reader. */
static inline tarn_status *absorb(graph *g, node *n, node *reader) {
    n->label = region_printf(g->memory, "%s+%s", n->label, reader->label);
    n->out[0] = reader->out[0];
    n->out[0]->producer = n;
    reader->op = NULL;
    return n->label ? NULL : out_of_memory();
}

#endif
