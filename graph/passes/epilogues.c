#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/channel_norm.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

static bool is_activation(const node *n) {
    return node_has_engine(n, "unary") && unary_fuses(n->params);
}

static bool is_addition(const node *n) {
    return (node_is(n, "Add") || node_is(n, "Sum")) && broadcasts_plainly(n);
}

/* The node that makes input `k` of `reader`, if it could make the reader's output instead. */
static node *open_producer(const graph *g, const node *reader, int k, unsigned flag) {
    const edge *e = reader->in[k];
    node *n = e->producer;
    if (!n || e->uses != 1 || !has_fusing_type(g, e) ||
        !shape_equal(&e->tensor.shape, &reader->out[0]->tensor.shape))
        return NULL;
    bool trains =
        node_is(n, "BatchNormalization") && ((const batch_norm_params *)n->params)->training;
    return n->op->flags & flag && !trains && n->fused.activation.function == UNARY_None ? n : NULL;
}

/* Whether `e` is a constant with one value for each of `n`'s output channels or columns. */
static bool is_bias_for(const node *n, const edge *e) {
    const shape *out = &n->out[0]->tensor.shape, *s = &e->tensor.shape;
    bool matmul = n->op->flags & OP_HAS_COLUMNS;
    if (e->tensor.constancy != MODEL_CONSTANT || node_bias(n) ||
        (node_has_engine(n, "matmul") && n->in[1]->tensor.shape.rank < 2))
        return false;
    int axis = matmul ? out->rank - 1 : 1, own_axis = axis - (out->rank - s->rank);
    return own_axis >= 0 && s->dims[own_axis] == out->dims[axis] &&
           shape_count(s) == out->dims[axis];
}

static tarn_status *fuse_bias(graph *g, node *n, node *add, edge *bias) {
    edge *vector;
    bias->assumed = true;
    TRY(graph_add_edge(g, bias->name, &vector));
    vector->tensor = bias->tensor;
    vector->tensor.shape = (shape){1, {tensor_count(&bias->tensor)}};
    TRY(node_add_input(g, n, vector, &n->fused.bias));
    if (node_has_engine(n, "matmul") || n->op == &narrow_matmul_op) {
        void *attributes;
        TRY(own_attributes(g, n, &attributes));
        ((matmul_params *)attributes)->beta = 1;
    }
    return absorb(g, n, add);
}

/* The residual may be made after `n`, so `n` takes the addition's place in the order. */
static tarn_status *fuse_residual(graph *g, node *n, node *add, edge *residual) {
    TRY(node_add_input(g, n, residual, &n->fused.residual));
    swap_places(g, n, add);
    return absorb(g, n, add);
}

static tarn_status *fuse_addition(graph *g, node *add) {
    /* Trying the later operand first keeps the order of the file, and so its locality. */
    const node *a = add->in[0]->producer, *b = add->in[1]->producer;
    int later = a && b && b->position > a->position;
    for (int attempt = 0; attempt < 2; attempt++) {
        int k = later ^ attempt;
        node *n = open_producer(g, add, k, OP_FUSES_SUMS);
        edge *other = add->in[1 - k];
        if (!n)
            continue;
        if (is_bias_for(n, other))
            return fuse_bias(g, n, add, other);
        if (!n->fused.residual && !edge_is_constant(other) &&
            shape_equal(&other->tensor.shape, &add->out[0]->tensor.shape))
            return fuse_residual(g, n, add, other);
    }
    return NULL;
}

tarn_status *fuse_epilogues(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *reader = graph_node(g, i);
        node *n = is_activation(reader) ? open_producer(g, reader, 0, OP_FUSES_ACTIVATION) : NULL;
        if (n) {
            n->fused.activation = *(const unary *)reader->params;
            TRY(absorb(g, n, reader));
        } else if (is_addition(reader)) {
            TRY(fuse_addition(g, reader));
        }
    }
    graph_tidy(g);
    return NULL;
}
