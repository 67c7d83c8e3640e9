/* x * cos + Concat(-x[half:], x[:half]) * sin, along the last axis. */
#include "graph/ops/axis.h"
#include "graph/ops/movement/view.h"
#include "graph/ops/nn/rotary.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* What `e` is the first or second half of; else NULL. */
static edge *halved(const edge *e, int which) {
    const node *slice = e->producer;
    if (!node_is(slice, "Slice") || !e->tensor.shape.rank)
        return NULL;
    const view *v = slice->params;
    int last = v->rank - 1;
    shape whole = e->tensor.shape;
    whole.dims[last] *= 2;
    for (int a = 0; a <= last; a++) {
        if (v->axes[a].step != 1 || v->starts[a] != (a == last ? which * v->axes[a].length : 0))
            return NULL;
    }
    if (!shape_equal(&whole, &slice->in[0]->tensor.shape))
        return NULL;
    assume_settings(slice);
    return slice->in[0];
}

/* The x whose halves `e` has exchanged; else NULL. */
static edge *exchanged(const edge *e) {
    const node *join = made_by(e, "Concat");
    if (!join || join->inputs != 2 ||
        ((const axis_params *)join->params)->axis != e->tensor.shape.rank - 1)
        return NULL;
    const node *negation = made_by(join->in[0], "Neg");
    edge *x = negation ? halved(negation->in[0], 1) : NULL;
    return x && halved(join->in[1], 0) == x ? x : NULL;
}

static bool match(const edge *straight, const edge *crossed, edge **in) {
    const node *a = made_by(straight, "Mul"), *b = made_by(crossed, "Mul");
    for (int k = 0; a && b && broadcasts_plainly(a) && broadcasts_plainly(b) && k < 2; k++) {
        edge *x = in[0] = exchanged(b->in[k]);
        if (!x || (a->in[0] != x && a->in[1] != x))
            continue;
        in[ROTARY_COS] = a->in[a->in[0] == x];
        in[ROTARY_SIN] = b->in[1 - k];
        in[ROTATE_EXCHANGED] = b->in[k];
        return true;
    }
    return false;
}

static tarn_status *try_rotation(graph *g, node *add) {
    edge *in[ROTATE_INPUTS];
    if (!match(add->in[0], add->in[1], in) && !match(add->in[1], add->in[0], in))
        return NULL;
    const shape *x = &in[0]->tensor.shape;
    TRY(add_witness(g, in[ROTATE_EXCHANGED], &in[ROTATE_EXCHANGED]));
    node fused = *add;
    bool accepted;
    TRY(become(g, &fused, &rotate_halves_op, &(rotate_params){x->dims[x->rank - 1] / 2}, in,
               ROTATE_INPUTS));
    TRY(accepts_its_edges(&fused, &accepted));
    if (accepted)
        *add = fused;
    return NULL;
}

tarn_status *recognise_rotations(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (node_is(n, "Add") && broadcasts_plainly(n) && has_fusing_type(g, n->out[0]))
            TRY(try_rotation(g, n));
    }
    graph_tidy(g);
    return NULL;
}
