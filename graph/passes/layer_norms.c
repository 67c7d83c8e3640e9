/* d = x - mean(x);  y = d / sqrt(mean(d^2) + epsilon) * scale + bias, along the last axis. */
#include "graph/ops/math/broadcast.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/nn/normalize.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* What `e` is the mean of, along the last axis; else NULL. */
static edge *averaged(const edge *e) {
    const node *mean = made_by(e, "ReduceMean");
    const reduce_params *p = mean ? mean->params : NULL;
    int rank = e->tensor.shape.rank;
    return p && p->keep_dims && rank && p->axes == 1u << (rank - 1) ? mean->in[0] : NULL;
}

/* The operand of a commutative node beside a constant of `length` values along the last axis. */
static edge *beside_row(const node *n, int64_t length, edge **row) {
    for (int k = 0; n && k < 2; k++) {
        const shape *s = &n->in[k]->tensor.shape;
        *row = n->in[k];
        if (edge_is_constant(*row) && s->rank <= 1 && shape_count(s) == length &&
            !((const broadcast_params *)n->params)->trailing_ones)
            return n->in[1 - k];
    }
    return NULL;
}

/* `in` gets x, the scale and the bias. */
static bool match(const node *add, edge **in, float *epsilon) {
    const tensor *y = &add->out[0]->tensor;
    if (y->type != TARN_FLOAT32 || !y->shape.rank)
        return false;
    int64_t length = y->shape.dims[y->shape.rank - 1];
    const node *mul = made_by(beside_row(add, length, &in[2]), "Mul");
    const node *div = made_by(beside_row(mul, length, &in[1]), "Div");
    const node *root = div ? made_by(div->in[1], "Sqrt") : NULL;
    edge *tiny;
    const edge *variance = root ? beside_row(made_by(root->in[0], "Add"), 1, &tiny) : NULL;
    const node *square = variance ? made_by(averaged(variance), "Pow") : NULL;
    if (!square || !is_number(square->in[1], 2) || square->in[0] != div->in[0])
        return false;
    const node *sub = div->in[0]->producer;
    if (!node_is(sub, "Sub") || averaged(sub->in[1]) != sub->in[0])
        return false;
    in[0] = sub->in[0];
    *epsilon = (float)tensor_real(&tiny->tensor, 0);
    return shape_equal(&in[0]->tensor.shape, &y->shape);
}

tarn_status *recognise_layer_norms(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        edge *in[3];
        normalize_params params = {NORMALIZE_STANDARD, .axis = -1, .statistics_type = TARN_FLOAT32};
        if (!node_is(n, "Add") || !match(n, in, &params.epsilon))
            continue;
        n->op = op_find("", "LayerNormalization", NEWEST_OPSET);
        n->label = n->op->name;
        n->params = &params;
        edge **edges;
        NEW(g->memory, edges, 6);
        for (int k = 0; k < 3; k++)
            edges[k] = in[k];
        edges[3] = n->out[0];
        n->in = edges;
        n->out = edges + 3;
        n->inputs = n->outputs = 3;
        call c;
        TRY(node_call(n, g->memory, &c));
        TRY(node_infer(n, g->memory, &c));
        n->params = c.params;
    }
    graph_tidy(g);
    return NULL;
}
