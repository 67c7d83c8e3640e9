/* Computes with float16 and bfloat16 in float32, from the first operator that does arithmetic on
 * them to the last. That takes the fast kernels, and rounds once rather than after each node. A
 * Cast to a 16-bit type in the model still rounds. */
#include "graph/ops/math/cast.h"
#include "graph/passes/patterns.h"
#include "runtime/blueprint.h"

typedef struct widened {
    edge *wide;    /* the float32 form, once something has needed it */
    bool computed; /* that is the original, and the 16-bit edge is its rounding */
} widened;

typedef struct widener {
    weight_cache *weights;
    graph *graph;
    widened *edges; /* by id */
} widener;

static bool is_narrow(const edge *e) {
    return e && dtype_in(e->tensor.type, TYPE(FLOAT16) | TYPE(BFLOAT16));
}

static tarn_status *add_cast(graph *g, edge *from, edge *to) {
    node *n;
    TRY(graph_add_node(g, to->name, op_find("", "Cast", NEWEST_OPSET), 1, 1, &n));
    ((cast_params *)n->params)->to = to->tensor.type;
    n->in[0] = from;
    n->out[0] = to;
    to->producer = n;
    return NULL;
}

static tarn_status *add_wide_edge(widener *w, const edge *e) {
    edge **wide = &w->edges[e->id].wide;
    TRY(graph_add_edge(w->graph, e->name, wide));
    (*wide)->tensor = (tensor){.type = TARN_FLOAT32, .shape = e->tensor.shape};
    (*wide)->sized_as = e;
    return NULL;
}

/* Anything else is cast in each run, as it may change with the sizes. */
static bool is_widened_once(const edge *e) {
    return e->tensor.constancy == MODEL_CONSTANT || is_scalar(e);
}

static tarn_status *widen_constant(widener *w, edge *e, tensor *wide) {
    e->assumed = true;
    wide->constancy = e->tensor.constancy;
    return weights_widen(w->weights, w->graph->memory, &e->tensor, &wide->data);
}

static tarn_status *widen_input(widener *w, node *n, int index) {
    edge *e = n->in[index], **wide = &w->edges[e->id].wide;
    if (!*wide) {
        TRY(add_wide_edge(w, e));
        TRY(is_widened_once(e) || input_in(index, n->op->value_inputs)
                ? widen_constant(w, e, &(*wide)->tensor)
                : add_cast(w->graph, e, *wide));
    }
    n->in[index] = *wide;
    return input_in(index, n->op->weight_inputs) ? NULL : weights_pin(w->weights, &(*wide)->tensor);
}

static tarn_status *widen_output(widener *w, node *n, int index) {
    edge *e = n->out[index];
    TRY(add_wide_edge(w, e));
    w->edges[e->id].computed = true;
    n->out[index] = w->edges[e->id].wide;
    n->out[index]->producer = n;
    return add_cast(w->graph, n->out[index], e);
}

static bool should_widen(const widener *w, const node *n) {
    bool follows = n->op->flags & OP_FOLLOWS_WIDENED ||
                   (node_is(n, "Cast") && n->out[0]->tensor.type == TARN_FLOAT32);
    for (int i = 0; i < n->inputs; i++) {
        if (is_narrow(n->in[i]) &&
            (n->op->flags & OP_WIDENS || (follows && w->edges[n->in[i]->id].computed)))
            return true;
    }
    return false;
}

tarn_status *widen_floats(weight_cache *weights, graph *g, region *scratch) {
    widener w = {weights, g};
    size_t count = g->nodes.count;
    int edges = g->edge_count;
    NEW(scratch, w.edges, (size_t)edges);
    for (size_t position = 0; position < count; position++) {
        node *n = graph_node(g, position);
        if (!should_widen(&w, n))
            continue;
        for (int i = 0; i < n->inputs; i++) {
            if (is_narrow(n->in[i]))
                TRY(widen_input(&w, n, i));
        }
        for (int i = 0; i < n->outputs; i++) {
            if (is_narrow(n->out[i]))
                TRY(widen_output(&w, n, i));
        }
    }
    if (g->edge_count == edges)
        return NULL;
    TRY(graph_sort(g));
    graph_tidy(g);
    return NULL;
}
