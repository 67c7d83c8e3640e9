/* Computes with float16 and bfloat16 in float32, from the first operator that does arithmetic on
 * them to the last. That takes the fast kernels, and rounds once rather than after each node. A
 * Cast to a 16-bit type in the model still rounds. The large weights of products stay as they are.
 */
#include "graph/ops/math/cast.h"
#include "graph/ops/math/matmul.h"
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
    return e && dtype_in(e->tensor.type, TYPES_HALF);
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

/* Other convolutions have kernels that rearrange float32 weights, such as Winograd's. */
static bool is_direct(const conv_params *p) {
    enum { LARGEST = 1 << 10 };
    bool pointwise = true, strided = false;
    for (int a = 0; a < p->window.rank; a++) {
        const window_axis *axis = &p->window.axes[a];
        if (max_i64(max_i64(window_extent(axis), axis->stride),
                    max_i64(axis->pad_begin, axis->pad_end)) > LARGEST)
            return false;
        pointwise &= axis->kernel == 1;
        strided |= axis->stride > 1;
    }
    return p->groups == 1 && (pointwise || strided);
}

static const op_def *narrow_twin(const node *n) {
    enum { FEWEST_WEIGHTS = 1 << 13 };
    bool conv = node_has_engine(n, "Conv");
    if (!conv && !node_has_engine(n, "matmul"))
        return NULL;
    const tensor *weights = &n->in[1]->tensor;
    if (weights->constancy != MODEL_CONSTANT || tensor_count(weights) < FEWEST_WEIGHTS ||
        !tensor_count(&n->in[0]->tensor))
        return NULL;
    if (conv)
        return is_direct(n->params) ? &narrow_conv_op : NULL;
    const edge *bias = node_bias(n);
    const matmul_params *p = n->params;
    bool plain_bias =
        !bias || (p->beta == 1 && shape_equal(&bias->tensor.shape, &(shape){1, {p->n}}));
    return weights->shape.rank == 2 && plain_bias ? &narrow_matmul_op : NULL;
}

static tarn_status *widen_node(widener *w, node *n) {
    const op_def *twin = narrow_twin(n);
    for (int i = 0; i < n->inputs; i++) {
        if (is_narrow(n->in[i]) && !(twin && i == 1))
            TRY(widen_input(w, n, i));
    }
    for (int i = 0; i < n->outputs; i++) {
        if (is_narrow(n->out[i]))
            TRY(widen_output(w, n, i));
    }
    if (!twin)
        return NULL;
    n->op = twin;
    n->in[1]->assumed = true;
    int no_bias;
    return n->inputs > twin->bias_input ? NULL : node_add_input(w->graph, n, NULL, &no_bias);
}

tarn_status *widen_floats(weight_cache *weights, graph *g, region *scratch) {
    widener w = {weights, g};
    size_t count = g->nodes.count;
    int edges = g->edge_count;
    NEW(scratch, w.edges, (size_t)edges);
    for (size_t position = 0; position < count; position++) {
        node *n = graph_node(g, position);
        if (should_widen(&w, n))
            TRY(widen_node(&w, n));
    }
    if (g->edge_count == edges)
        return NULL;
    TRY(graph_sort(g));
    graph_tidy(g);
    return NULL;
}
