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
        edge *bound = n->in[i + 1];
        if (bound && !edge_is_constant(bound))
            return false;
        if (bound)
            bounds[i] = (float)assume_scalar(bound);
    }
    *m = (match){n->in[0], {UNARY_Clip, bounds[0], bounds[1]}, "Clip"};
    return bounds[0] <= bounds[1];
}

/* The lowest power's coefficient comes first. */
typedef struct cubic {
    double terms[4];
} cubic;

static bool multiply(cubic *a, cubic b) {
    cubic product = {0};
    for (int i = 0; i < 4; i++) {
        for (int k = 0; k < 4; k++) {
            if (i + k < 4)
                product.terms[i + k] += a->terms[i] * b.terms[k];
            else if (a->terms[i] * b.terms[k] != 0)
                return false;
        }
    }
    *a = product;
    return true;
}

/* Whether `e` is a polynomial in `x`, of at most `depth` steps, however it is bracketed. */
static bool is_cubic(edge *e, const edge *x, int depth, cubic *result) {
    if (e == x || is_scalar(e)) {
        *result = e == x ? (cubic){{0, 1}} : (cubic){{assume_scalar(e)}};
        return true;
    }
    const node *n = e->producer;
    cubic right;
    if (!depth || !node_has_engine(n, "broadcast") || n->inputs != 2 ||
        !is_cubic(n->in[0], x, depth - 1, result) || !is_cubic(n->in[1], x, depth - 1, &right))
        return false;
    if (node_is(n, "Pow")) {
        cubic base = *result;
        bool cubes = is_number(n->in[1], 3);
        return (cubes || is_number(n->in[1], 2)) && multiply(result, base) &&
               (!cubes || multiply(result, base));
    }
    if (node_is(n, "Div"))
        return is_scalar(n->in[1]) && multiply(result, (cubic){{1 / right.terms[0]}});
    for (int i = 0; node_is(n, "Add") && i < 4; i++)
        result->terms[i] += right.terms[i];
    return node_is(n, "Add") || (node_is(n, "Mul") && multiply(result, right));
}

/* Where `x` has 16 bits, or had before it was widened, so have the constants beside it. */
static bool is_rounding_of(double value, double wanted, const edge *x) {
    tarn_dtype type = (x->sized_as ? x->sized_as : x)->tensor.type;
    double allowed = type == TARN_FLOAT16 ? 0x1p-10 : type == TARN_BFLOAT16 ? 0x1p-7 : 0;
    return close_to(value, wanted) || fabs(value - wanted) <= allowed * fabs(wanted);
}

/* Whether `n`, which may be NULL, reads linear * x + cubed * x^3. */
static bool reads_cubic(const node *n, const edge *x, double linear, double cubed) {
    enum { MOST_STEPS = 5 };
    cubic c;
    return n && is_cubic(n->in[0], x, MOST_STEPS, &c) && c.terms[0] == 0 && c.terms[2] == 0 &&
           is_rounding_of(c.terms[1], linear, x) && is_rounding_of(c.terms[3], cubed, x);
}

/* x * Sigmoid(a * x), and x * HardSigmoid(x) with HardSwish's constants. */
static bool match_gate(edge *x, const edge *gate, match *m) {
    const node *soft = made_by(gate, "Sigmoid"), *hard = made_by(gate, "HardSigmoid");
    if (soft) {
        edge *factor, *operand = beside_scalar(made_by(soft->in[0], "Mul"), &factor);
        bool scaled = operand && operand == x;
        *m = (match){x, {UNARY_Swish, scaled ? (float)assume_scalar(factor) : 1}, "Swish"};
        return scaled || soft->in[0] == x;
    }
    const unary *u = hard ? hard->params : NULL;
    *m = (match){x, {UNARY_HardSwish}, "HardSwish"};
    return u && hard->in[0] == x && close_to(u->a, 1.0 / 6) && close_to(u->b, 0.5);
}

/* 1 + Erf(x / sqrt(2)), or its approximation by Tanh. */
static bool match_gelu_gate(edge *x, const edge *gate, match *m) {
    const double slope = M_2_SQRTPI * M_SQRT1_2;
    const edge *curve = beside(made_by(gate, "Add"), 1);
    bool exact = reads_cubic(made_by(curve, "Erf"), x, M_SQRT1_2, 0);
    *m = (match){x, {exact ? UNARY_Gelu : UNARY_GeluTanh}, "Gelu"};
    return exact || reads_cubic(made_by(curve, "Tanh"), x, slope, slope * 0.044715);
}

/* The product of x, 0.5 and that gate, in any order. */
static bool match_gelu(edge *factor, const edge *product, match *m) {
    const node *inner = made_by(product, "Mul");
    if (!inner)
        return false;
    edge *factors[] = {factor, inner->in[0], inner->in[1]};
    for (int i = 0; i < 3; i++) {
        edge *a = factors[(i + 1) % 3], *b = factors[(i + 2) % 3];
        if (is_number(factors[i], 0.5) && (match_gelu_gate(a, b, m) || match_gelu_gate(b, a, m)))
            return true;
    }
    return false;
}

static bool match_node(const graph *g, const node *n, match *m) {
    if (node_is(n, "Clip"))
        return has_fusing_type(g, n->out[0]) && match_clip(n, m);
    if (!node_is(n, "Mul") || !has_fusing_type(g, n->out[0]))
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
        if (!match_node(g, n, &m))
            continue;
        TRY(become(g, n, &any_unary_op, &m.function, &m.x, 1));
        n->label = m.label;
    }
    graph_tidy(g);
    return NULL;
}
