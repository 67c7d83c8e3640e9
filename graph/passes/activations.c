#include "graph/ops/math/unary.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "graph/unary.h"

#include <math.h>

/* An activation of `x` that a node, with those before it, turns out to compute. */
typedef struct match {
    edge *x;
    unary function;
    const char *label;
} match;

static bool match_clip(const node *n, match *m) {
    float bounds[] = {-INFINITY, INFINITY};
    for (int i = 0; i < 2; i++) {
        const edge *bound = n->in[i + 1];
        if (bound && !edge_is_constant(bound))
            return false;
        if (bound)
            bounds[i] = (float)tensor_real(&bound->tensor, 0);
    }
    *m = (match){n->in[0], {UNARY_Clip, bounds[0], bounds[1]}, "Clip"};
    return bounds[0] <= bounds[1];
}

/* x * Sigmoid(x), and x * HardSigmoid(x) with HardSwish's constants. */
static bool match_gate(edge *x, const edge *gate, match *m) {
    const node *soft = made_by(gate, "Sigmoid"), *hard = made_by(gate, "HardSigmoid");
    if (soft) {
        *m = (match){x, {UNARY_Swish, 1}, "Swish"};
        return soft->in[0] == x;
    }
    const unary *u = hard ? hard->params : NULL;
    *m = (match){x, {UNARY_HardSwish}, "HardSwish"};
    return u && hard->in[0] == x && close_to(u->a, 1.0 / 6) && close_to(u->b, 0.5);
}

/* The x of 1 + Erf(x / sqrt(2)), or NULL. */
static edge *gelu_argument(const edge *e) {
    const node *erf = made_by(beside(made_by(e, "Add"), 1), "Erf");
    if (!erf)
        return NULL;
    const node *div = made_by(erf->in[0], "Div");
    if (div)
        return is_number(div->in[1], M_SQRT2) ? div->in[0] : NULL;
    return beside(made_by(erf->in[0], "Mul"), M_SQRT1_2);
}

/* The product of x, 0.5 and 1 + Erf(x / sqrt(2)), in any order. */
static bool match_gelu(edge *factor, const edge *product, match *m) {
    const node *inner = made_by(product, "Mul");
    if (!inner)
        return false;
    const edge *factors[] = {factor, inner->in[0], inner->in[1]};
    for (int i = 0; i < 3; i++) {
        const edge *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
        *m = (match){gelu_argument(factors[i]), {UNARY_Gelu}, "Gelu"};
        if (m->x && ((a == m->x && is_number(b, 0.5)) || (b == m->x && is_number(a, 0.5))))
            return true;
    }
    return false;
}

static bool match_node(const node *n, match *m) {
    if (node_is(n, "Clip"))
        return n->out[0]->tensor.type == TARN_FLOAT32 && match_clip(n, m);
    if (!node_is(n, "Mul") || n->out[0]->tensor.type != TARN_FLOAT32)
        return false;
    for (int k = 0; k < 2; k++) {
        if (match_gate(n->in[k], n->in[1 - k], m) || match_gelu(n->in[k], n->in[1 - k], m))
            return shape_equal(&m->x->tensor.shape, &n->out[0]->tensor.shape);
    }
    return false;
}

tarn_status *recognise_activations(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        match m;
        if (!match_node(n, &m))
            continue;
        unary *params;
        NEW(g->memory, params, 1);
        *params = m.function;
        n->op = &any_unary_op;
        n->params = params;
        n->label = m.label;
        n->in[0] = m.x;
        n->inputs = 1;
    }
    graph_tidy(g);
    return NULL;
}
