/* Takes a blueprint to new sizes. Only the model's nodes that a change reaches are looked at. */
#include "runtime/blueprint.h"

typedef struct resizer {
    const environment *env;
    const blueprint *blueprint;
    graph *graph;
    region scratch;
    region passing;   /* cleared after each node */
    tensor **changed; /* by edge id: NULL where the blueprint's tensor still holds */
    edge **copies;    /* likewise */
    bool fits;
} resizer;

static const tensor *now(const resizer *r, const edge *e) {
    return r->changed[e->id] ? r->changed[e->id] : &e->tensor;
}

/* A weight's memory may have been given up, so only a plan's own constants are compared. */
static bool same_data(const tensor *a, const tensor *b) {
    return a->constancy == b->constancy &&
           (a->constancy == VARIABLE || a->data == b->data ||
            (a->constancy == PLAN_CONSTANT && !memcmp(a->data, b->data, tensor_bytes(a))));
}

static tarn_status *update(resizer *r, const edge *e, const tensor *t) {
    const tensor *was = &e->tensor;
    if (was->type == t->type && shape_equal(&was->shape, &t->shape) && same_data(was, t))
        return NULL;
    r->fits &= !e->assumed && was->type == t->type && was->shape.rank == t->shape.rank &&
               !tensor_count(was) == !tensor_count(t);
    NEW(&r->scratch, r->changed[e->id], 1);
    *r->changed[e->id] = *t;
    return NULL;
}

static bool is_reached(const resizer *r, const traced_node *t) {
    for (int i = 0; i < t->original->inputs; i++) {
        if (t->operands[i] && r->changed[t->operands[i]->id])
            return true;
    }
    return false;
}

static tarn_status *retrace(resizer *r, const traced_node *t) {
    const node *n = t->original;
    call c = {n->op, .inputs = n->inputs, .outputs = n->outputs};
    NEW(&r->passing, c.in, (size_t)(n->inputs + n->outputs));
    c.out = c.in + n->inputs;
    for (int i = 0; i < n->inputs; i++) {
        if (t->operands[i])
            c.in[i] = *now(r, t->operands[i]);
    }
    TRY(infer_original(r->env, t, &r->passing, &c));
    if (t->folded && !is_worth_folding(t, &c)) {
        r->fits = false;
        return NULL;
    }
    if (t->folded)
        TRY(fold_call(r->env, &c, r->graph, &r->passing));
    for (int i = n->inputs; i < n->inputs + n->outputs; i++) {
        if (t->operands[i])
            TRY(update(r, t->operands[i], &c.in[i]));
    }
    return NULL;
}

static tarn_status *copy_edge(resizer *r, const edge *e, edge **copy) {
    if (!e)
        return NULL;
    if (!r->copies[e->id]) {
        TRY(graph_add_edge(r->graph, e->name, &r->copies[e->id]));
        tensor *t = &r->copies[e->id]->tensor;
        *t = *now(r, e);
        if (e->sized_as)
            t->shape = now(r, e->sized_as)->shape;
    }
    *copy = r->copies[e->id];
    return NULL;
}

static bool epilogue_fits(const call *c) {
    const shape *out = &c->out[0].shape;
    int channel_axis = c->op->flags & OP_HAS_COLUMNS ? out->rank - 1 : 1;
    return (!c->fused.residual || shape_equal(&call_residual(c)->shape, out)) &&
           (!c->fused.bias || tensor_count(call_bias(c)) == out->dims[channel_axis]);
}

/* The model's own nodes have passed, so a fused one that refuses its inputs, or makes something
 * else of them, only shows that its pattern does not hold at these sizes. */
static tarn_status *size_node(resizer *r, const node *fused, node *n) {
    call c;
    TRY(node_call(n, &r->passing, &c));
    tarn_status *status = node_infer(fused, r->graph->memory, &c);
    if (tarn_status_code(status) == TARN_OUT_OF_MEMORY)
        return status;
    r->fits = !status && epilogue_fits(&c);
    tarn_status_free(status);
    n->params = c.params;
    for (int i = 0; r->fits && i < n->outputs; i++) {
        if (!n->out[i])
            continue;
        n->out[i]->producer = n;
        if (fused->out[i]->sized_by_producer)
            n->out[i]->tensor.shape = c.out[i].shape;
        r->fits = shape_equal(&n->out[i]->tensor.shape, &c.out[i].shape);
    }
    return NULL;
}

static tarn_status *copy_node(resizer *r, const node *fused) {
    graph *g = r->graph;
    node *n;
    NEW(g->memory, n, 1);
    *n = *fused;
    NEW(g->memory, n->in, (size_t)(n->inputs + n->outputs));
    n->out = n->in + n->inputs;
    for (int i = 0; i < n->inputs; i++)
        TRY(copy_edge(r, fused->in[i], &n->in[i]));
    for (int i = 0; i < n->outputs; i++)
        TRY(copy_edge(r, fused->out[i], &n->out[i]));
    TRY(list_append(g->memory, &g->nodes, n));
    return size_node(r, fused, n);
}

static tarn_status *copy_edges(resizer *r, const list *from, list *to) {
    for (size_t i = 0; i < from->count; i++) {
        edge *e = NULL;
        TRY(copy_edge(r, from->items[i], &e));
        TRY(list_append(r->graph->memory, to, e));
    }
    return NULL;
}

static tarn_status *resize(resizer *r, const tensor *inputs) {
    const blueprint *b = r->blueprint;
    const graph *fused = &b->graph;
    NEW(&r->scratch, r->changed, (size_t)fused->edge_count);
    NEW(&r->scratch, r->copies, (size_t)fused->edge_count);
    for (size_t i = 0; i < fused->inputs.count; i++)
        TRY(update(r, fused->inputs.items[i], &inputs[i]));
    for (size_t i = 0; r->fits && i < b->traced; i++) {
        if (!is_reached(r, &b->trace[i]))
            continue;
        TRY(node_error(b->trace[i].original, retrace(r, &b->trace[i])));
        region_clear(&r->passing);
    }
    for (size_t i = 0; r->fits && i < fused->nodes.count; i++) {
        TRY(copy_node(r, graph_node(fused, i)));
        region_clear(&r->passing);
    }
    if (!r->fits)
        return NULL;
    TRY(copy_edges(r, &fused->inputs, &r->graph->inputs));
    TRY(copy_edges(r, &fused->outputs, &r->graph->outputs));
    graph_tidy(r->graph);
    return NULL;
}

tarn_status *blueprint_resize(const environment *env, const blueprint *b, const tensor *inputs,
                              graph *result, bool *fits) {
    resizer r = {env, b, result, .fits = true};
    tarn_status *status = resize(&r, inputs);
    region_free(&r.passing);
    region_free(&r.scratch);
    *fits = r.fits;
    return status;
}
