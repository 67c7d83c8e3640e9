/* d = x - mean(x), or just x;  y = d / sqrt(mean(d^2) + epsilon) * scale + bias, along the last
 * axis. The scale and the bias may be missing. */
#include "graph/ops/math/reduce.h"
#include "graph/ops/nn/normalize.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* What `e` is the mean of, along the last axis; else NULL. */
static edge *averaged(const edge *e) {
    const node *mean = e && node_is(e->producer, "ReduceMean") ? e->producer : NULL;
    const reduce_params *p = mean ? mean->params : NULL;
    if (!p || !p->keep_dims || 2 * p->axes != 1u << e->tensor.shape.rank)
        return NULL;
    assume_settings(mean);
    return mean->in[0];
}

static edge *squared(const edge *e) {
    const node *power = made_by(e, "Pow"), *product = made_by(e, "Mul");
    if (power)
        return is_number(power->in[1], 2) ? power->in[0] : NULL;
    return product && product->in[0] == product->in[1] ? product->in[0] : NULL;
}

static edge *under_root(const edge *e) {
    const node *root = made_by(e, "Sqrt");
    return root ? root->in[0] : NULL;
}

static edge *under_inverse_root(const edge *e) {
    const node *power = made_by(e, "Pow"), *quotient = made_by(e, "Div");
    const node *inverse = made_by(e, "Reciprocal");
    if (power)
        return is_number(power->in[1], -0.5) ? power->in[0] : NULL;
    if (quotient)
        return is_number(quotient->in[0], 1) ? under_root(quotient->in[1]) : NULL;
    return inverse ? under_root(inverse->in[0]) : NULL;
}

/* The x of x - mean(x), or NULL. */
static edge *centred(const edge *e) {
    const node *sub = e->producer;
    return node_is(sub, "Sub") && averaged(sub->in[1]) == sub->in[0] ? sub->in[0] : NULL;
}

/* Gives x, if `n` divides its input `k` by that input's root mean square. */
static edge *match(const graph *g, const node *n, int k, normalize_params *p) {
    const edge *spread = node_is(n, "Mul")         ? under_inverse_root(n->in[1 - k])
                         : node_is(n, "Div") && !k ? under_root(n->in[1])
                                                   : NULL;
    edge *epsilon = NULL, *mean = beside_scalar(made_by(spread, "Add"), &epsilon);
    edge *d = squared(averaged(mean));
    if (!mean || !d || !has_fusing_type(g, d) ||
        !shape_equal(&d->tensor.shape, &n->out[0]->tensor.shape))
        return NULL;
    /* Some exporters subtract the mean twice over. */
    edge *x = centred(d);
    if (x ? centred(n->in[k]) != x : n->in[k] != d)
        return NULL;
    *p = (normalize_params){x ? NORMALIZE_STANDARD : NORMALIZE_RMS, (float)assume_scalar(epsilon),
                            .axis = -1, .statistics_type = TARN_FLOAT32};
    return x ? x : d;
}

/* If only an `op_name` reads `*y`, with an operand that broadcasts to it, moves on to its result.
 */
static edge *take_operand(edge **y, const char *op_name) {
    const node *n = edge_only_reader(*y);
    if (!node_is(n, op_name) || !broadcasts_plainly(n) ||
        !shape_equal(&n->out[0]->tensor.shape, &(*y)->tensor.shape))
        return NULL;
    edge *operand = n->in[n->in[0] == *y];
    *y = n->out[0];
    return operand;
}

static tarn_status *replace(graph *g, const node *n, edge *x, const normalize_params *p) {
    bool rms = p->kind == NORMALIZE_RMS;
    edge *y = n->out[0], *scale = take_operand(&y, "Mul");
    edge *bias = rms ? NULL : take_operand(&y, "Add");
    if (!scale) {
        TRY(add_constant(g, n->name, PLAN_CONSTANT, &(shape){0}, &scale));
        scale->tensor.type = x->tensor.type;
        store_real(x->tensor.type, scale->tensor.data, 0, 1);
    }
    const op_def *op = op_find("", rms ? "RMSNormalization" : "LayerNormalization", NEWEST_OPSET);
    return become(g, y->producer, op, p, (edge *[]){x, scale, bias}, op->max_inputs);
}

tarn_status *recognise_norms(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        const node *n = graph_node(g, i);
        for (int k = 0; k < 2; k++) {
            normalize_params params;
            edge *x = match(g, n, k, &params);
            if (x)
                TRY(replace(g, n, x, &params));
        }
    }
    graph_tidy(g);
    return NULL;
}
