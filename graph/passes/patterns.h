/* What passes use to match and replace a pattern. */
#ifndef TARN_GRAPH_PASSES_PATTERNS_H
#define TARN_GRAPH_PASSES_PATTERNS_H

#include "graph/graph.h"

/* Whether a fused node may have this edge's type. */
static inline bool has_fusing_type(const graph *g, const edge *e) {
    return dtype_in(e->tensor.type, TYPE(FLOAT32) | (g->fuses_halves ? TYPES_HALF : 0));
}
#include "graph/ops/math/broadcast.h"
#include "graph/ops/nn/conv.h"

#include <math.h>

static inline bool close_to(double value, double wanted) {
    return fabs(value - wanted) <= 1e-6 * fabs(wanted);
}

static inline bool is_scalar(const edge *e) {
    return e && e->tensor.constancy != VARIABLE && tensor_count(&e->tensor) == 1;
}

static inline double assume_scalar(edge *e) {
    e->assumed = true;
    return tensor_real(&e->tensor, 0);
}

/* For a pattern that reads params which `infer` took from inputs, such as axes. */
static inline void assume_settings(const node *n) {
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && input_in(i, n->op->value_inputs))
            n->in[i]->assumed = true;
    }
}

static inline bool is_number(edge *e, double wanted) {
    if (!is_scalar(e) || !close_to(tensor_real(&e->tensor, 0), wanted))
        return false;
    e->assumed = true;
    return true;
}

/* Whether a node of engine "broadcast" has two operands, which line up by NumPy's rule. */
static inline bool broadcasts_plainly(const node *n) {
    return n->inputs == 2 && !((const broadcast_params *)n->params)->trailing_ones;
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

/* The same for any constant of one element. */
static inline edge *beside_scalar(const node *n, edge **scalar) {
    for (int k = 1; n && k >= 0; k--) {
        *scalar = n->in[k];
        if (is_scalar(*scalar))
            return n->in[1 - k];
    }
    return NULL;
}

/* A float32 Conv that only mixes the channels of each position, at any size. Takes NULL. */
static inline bool is_pointwise_conv(const node *n) {
    if (!node_has_engine(n, "Conv"))
        return false;
    const conv_params *p = n->params;
    for (int a = 0; a < p->window.rank; a++) {
        const window_axis *axis = &p->window.axes[a];
        if (axis->kernel != 1 || axis->stride != 1 || axis->pad_begin || axis->pad_end)
            return false;
    }
    const tensor *x = &n->in[0]->tensor;
    if (p->groups != 1 || x->type != TARN_FLOAT32 || !tensor_count(x) ||
        n->in[1]->tensor.constancy != MODEL_CONSTANT)
        return false;
    n->in[1]->assumed = true;
    return true;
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

/* If `n` multiplies or divides by a constant, scales `alpha` likewise and gives the other operand.
 * Extreme factors are left alone, as applying them later could overflow where the model does not.
 */
edge *take_factor(const node *n, float *alpha);

/* A copy of the node's attributes for it alone, which the caller may change. */
TARN_MUST_USE tarn_status *own_attributes(graph *g, node *n, void **attributes);

/* Makes `n` another operator, with the same first output. Its params are just the attributes. */
TARN_MUST_USE tarn_status *become(graph *g, node *n, const op_def *op, const void *attributes,
                                  edge *const *in, int inputs);

/* Whether the node's `infer` takes its inputs, and agrees with its first output. */
TARN_MUST_USE tarn_status *accepts_its_edges(const node *n, bool *accepted);

/* An edge with no data that has the shape of `e` at every size, though `e` itself may go. */
TARN_MUST_USE tarn_status *add_witness(graph *g, const edge *e, edge **result);

/* Gives `n` its reader's output, and removes the reader. */
static inline tarn_status *absorb(graph *g, node *n, node *reader) {
    n->label = region_printf(g->memory, "%s+%s", n->label, reader->label);
    n->out[0] = reader->out[0];
    n->out[0]->producer = n;
    reader->op = NULL;
    return n->label ? NULL : out_of_memory();
}

#endif
