/* Plans for inputs that are caches: tensors with room for more rows in each matrix.
 *
 * The segment's input becomes the whole of that memory. A node that adds rows to it does so in
 * place, and any other reader gets a Slice, which attention sees through. */
#include "graph/ops/axis.h"
#include "graph/ops/contrib/group_query.h"
#include "graph/ops/movement/append.h"
#include "graph/ops/movement/view.h"
#include "runtime/planner.h"

typedef struct cached_input {
    edge *whole;
    size_t index; /* among the segment's inputs */
    bool grows;
} cached_input;

typedef struct cache_planner {
    planner *planner;
    graph *graph;
    cached_input *inputs; /* by the id of the edge that holds only the rows in use */
    size_t *
        output_places; /* by edge id: 1 + its place among the graph's outputs, if it has just one */
    size_t *grown_from;
} cache_planner;

static tarn_status *add_whole(graph *g, const edge *rows, int64_t capacity, edge **whole) {
    TRY(graph_add_edge(g, rows->name, whole));
    (*whole)->tensor = rows->tensor;
    (*whole)->tensor.shape.dims[rows->tensor.shape.rank - 2] = capacity;
    return NULL;
}

static tarn_status *add_slice(graph *g, edge *whole, edge *rows) {
    node *n;
    TRY(graph_add_node(g, rows->name, op_find("", "Slice", NEWEST_OPSET), 1, 1, &n));
    int axis = rows->tensor.shape.rank - 2;
    view_of_range(&whole->tensor.shape, axis, 0, rows->tensor.shape.dims[axis], n->params);
    n->in[0] = whole;
    n->out[0] = rows;
    rows->producer = n;
    return NULL;
}

static bool only_adds_rows(const node *n) {
    int rank = n->in[0]->tensor.shape.rank;
    if (node_is(n, "Concat"))
        return n->inputs == 2 && ((const axis_params *)n->params)->axis == rank - 2 &&
               n->in[1]->tensor.shape.rank == rank;
    if (node_has_engine(n, "KeyValueCache"))
        return !((const cache_params *)n->params)->window;
    return node_has_engine(n, "Attention");
}

static tarn_status *grow(cache_planner *cp, node *n, int output, int input) {
    graph *g = cp->graph;
    edge *before = n->in[input], *after = n->out[output];
    cached_input *cache = &cp->inputs[before->id];
    size_t place = cp->output_places[after->id];
    int axis = before->tensor.shape.rank - 2;
    if (!cache->whole || !place || !only_adds_rows(n) ||
        after->tensor.shape.dims[axis] > cache->whole->tensor.shape.dims[axis])
        return NULL;
    TRY(add_whole(g, after, cache->whole->tensor.shape.dims[axis], &n->out[output]));
    n->out[output]->producer = n;
    n->out[output]->sized_as = after;
    n->in[input] = cache->whole;
    if (node_is(n, "Concat")) {
        append_params *params;
        NEW(g->memory, params, 1);
        params->first_row = before->tensor.shape.dims[axis];
        n->params = params;
        n->op = &append_op;
    }
    cache->grows = true;
    g->outputs.items[place - 1] = n->out[output];
    cp->grown_from[place - 1] = cache->index + 1;
    return add_slice(g, n->out[output], after);
}

static tarn_status *grow_all(cache_planner *cp) {
    graph *g = cp->graph;
    NEW(&cp->planner->scratch, cp->output_places, (size_t)g->edge_count);
    for (size_t i = 0; i < g->outputs.count; i++) {
        const edge *e = g->outputs.items[i];
        cp->output_places[e->id] = cp->output_places[e->id] ? SIZE_MAX : i + 1;
    }
    for (int id = 0; id < g->edge_count; id++)
        cp->output_places[id] *= cp->output_places[id] != SIZE_MAX;
    for (size_t i = 0, count = g->nodes.count; i < count; i++) {
        node *n = graph_node(g, i);
        for (int output = 0; output < n->outputs; output++) {
            int input = node_updated_input(n, output);
            if (input >= 0)
                TRY(grow(cp, n, output, input));
        }
    }
    return NULL;
}

tarn_status *plan_caches(planner *pl, const plan_request *r, graph *g, size_t **grown_from) {
    cache_planner cp = {pl, g};
    edge **rows;
    NEW(&pl->scratch, cp.grown_from, g->outputs.count);
    NEW(&pl->scratch, rows, g->inputs.count);
    *grown_from = cp.grown_from;
    for (size_t i = 0; i < g->inputs.count; i++) {
        edge *e = g->inputs.items[i];
        pl->plan->inputs[i].capacity = r->inputs[i]->capacity;
        if (!r->inputs[i]->capacity || edge_is_constant(e))
            continue;
        if (!cp.inputs)
            NEW(&pl->scratch, cp.inputs, (size_t)g->edge_count);
        cp.inputs[e->id].index = i;
        TRY(add_whole(g, e, r->inputs[i]->capacity, &cp.inputs[e->id].whole));
        g->inputs.items[i] = cp.inputs[e->id].whole;
        rows[i] = e;
    }
    if (!cp.inputs)
        return NULL;
    if (!pl->plan->lane)
        TRY(grow_all(&cp));
    /* The node that grows a cache is the only one to read its data. */
    for (size_t i = 0; i < g->inputs.count; i++) {
        if (rows[i] && !cp.inputs[rows[i]->id].grows)
            TRY(add_slice(g, g->inputs.items[i], rows[i]));
    }
    TRY(graph_sort(g));
    graph_tidy(g);
    return NULL;
}
