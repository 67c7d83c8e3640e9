#include "runtime/blueprint.h"

#include "backends/cpu/passes/passes.h"
#include "graph/import/model.h"
#include "graph/passes/passes.h"

enum { LARGEST_FOLDED_BYTES = 256 * 1024 };

typedef struct tracer {
    const environment *env;
    blueprint *blueprint;
    graph *graph;
    region scratch;
    region passing; /* cleared after each node */
    map copies;     /* by the id of the model's edge */
} tracer;

static tarn_status *copy_edge(tracer *tr, const edge *e, edge **copy) {
    *copy = map_get(&tr->copies, &e->id, sizeof e->id);
    if (*copy)
        return NULL;
    TRY(graph_add_edge(tr->graph, e->name, copy));
    (*copy)->tensor = e->tensor;
    return map_put(&tr->scratch, &tr->copies, &e->id, sizeof e->id, *copy);
}

static bool is_first_time(given_warnings *given, const char *topic) {
    for (size_t i = 0; i < COUNT_OF(given->topics); i++) {
        const char *earlier = NULL;
        if (atomic_compare_exchange_strong(&given->topics[i], &earlier, topic))
            return true;
        if (earlier == topic)
            break;
    }
    return false;
}

static void compare_with_declared(const environment *env, const node *n, const edge *e,
                                  const shape *s) {
    if (e->declared && e->declared->kind == TARN_TENSOR && !port_allows(e->declared, s) &&
        is_first_time(env->warnings, "declared shapes"))
        report_warning(&env->warner,
                       "node \"%s\" (%s): \"%s\" is declared as %s but is %s; declared shapes are "
                       "only hints",
                       n->name, n->label, e->name, port_format(e->declared).text,
                       shape_format(s).text);
}

tarn_status *infer_original(const environment *env, const traced_node *t, region *memory, call *c) {
    const node *original = t->original;
    TRY(node_infer(original, memory, c));
    if (c->tolerated && is_first_time(env->warnings, c->tolerated))
        report_warning(&env->warner, "node \"%s\" (%s): %s", original->name, original->label,
                       c->tolerated);
    for (int i = 0; t->has_declared_shape && i < c->outputs; i++) {
        if (original->out[i])
            compare_with_declared(env, original, original->out[i], &c->out[i].shape);
    }
    return NULL;
}

bool is_worth_folding(const traced_node *t, const call *c) {
    size_t bytes = 0;
    for (int i = 0; i < c->outputs; i++)
        bytes += tensor_bytes(&c->out[i]);
    return t->decides_shapes || bytes <= LARGEST_FOLDED_BYTES;
}

/* Adds a node that is not folded to the graph. Passes change its edges, and not the trace's. */
static tarn_status *keep_node(graph *g, const traced_node *t, void *params) {
    const node *original = t->original;
    node *n;
    TRY(graph_add_node(g, original->name, original->op, original->inputs, original->outputs, &n));
    n->label = original->label;
    n->attributes = original->params;
    memcpy(n->params, params, n->op->params_size);
    memcpy(n->in, t->operands, (size_t)n->inputs * sizeof(edge *));
    for (int i = 0; i < n->outputs; i++) {
        if ((n->out[i] = t->operands[n->inputs + i]))
            n->out[i]->producer = n;
    }
    return NULL;
}

static tarn_status *trace_node(tracer *tr, traced_node *t) {
    const node *original = t->original;
    node n = *original;
    NEW(tr->graph->memory, t->operands, (size_t)(n.inputs + n.outputs));
    for (int i = 0; i < n.inputs + n.outputs; i++) {
        const edge *e = i < n.inputs ? n.in[i] : n.out[i - n.inputs];
        if (e)
            TRY(copy_edge(tr, e, &t->operands[i]));
        t->has_declared_shape |= i >= n.inputs && e && e->declared;
    }
    n.in = t->operands;
    n.out = t->operands + n.inputs;
    uint32_t unread = n.op->shape_only_inputs | (can_fold(&n) ? 0 : n.op->weight_inputs);
    for (int i = 0; i < n.inputs; i++) {
        if (n.in[i] && !input_in(i, unread))
            TRY(weights_pin(tr->env->weights, &n.in[i]->tensor));
    }
    call c;
    TRY(node_call(&n, &tr->passing, &c));
    TRY(infer_original(tr->env, t, &tr->passing, &c));
    t->folded = can_fold(&n) && is_worth_folding(t, &c);
    TRY(t->folded ? fold_call(tr->env, &c, tr->graph, &tr->passing)
                  : keep_node(tr->graph, t, c.params));
    for (int i = 0; i < n.outputs; i++) {
        if (n.out[i])
            n.out[i]->tensor = c.out[i];
    }
    return NULL;
}

tarn_status *copy_request_inputs(const plan_request *r, region *memory, tensor **inputs) {
    const segment *s = r->segment;
    NEW(memory, *inputs, s->inputs.count);
    for (size_t i = 0; i < s->inputs.count; i++) {
        tensor *t = &(*inputs)[i];
        *t = (tensor){.type = r->inputs[i]->type, .shape = r->inputs[i]->shape};
        if (!s->keyed[i] || !tensor_present(t))
            continue;
        tarn_value *copy;
        TRY(value_copy_tensor(r->inputs[i], &copy));
        TRY(value_free_with(memory, copy));
        t->data = copy->tensor.data;
        t->constancy = PLAN_CONSTANT;
    }
    return NULL;
}

static tarn_status *trace_segment(tracer *tr, const plan_request *r) {
    const segment *s = r->segment;
    blueprint *b = tr->blueprint;
    graph *g = tr->graph;
    tensor *inputs;
    edge *e;
    TRY(copy_request_inputs(r, g->memory, &inputs));
    for (size_t i = 0; i < s->inputs.count; i++) {
        TRY(copy_edge(tr, s->inputs.items[i], &e));
        e->tensor = inputs[i];
        TRY(list_append(g->memory, &g->inputs, e));
    }
    NEW(g->memory, b->trace, s->end_node - s->first_node);
    for (size_t i = s->first_node; i < s->end_node; i++) {
        if (!demand_runs(r->demand, i))
            continue;
        traced_node *t = &b->trace[b->traced++];
        t->original = graph_node(s->program->graph, i);
        t->decides_shapes = s->program->decides_shapes[i];
        TRY(node_error(t->original, trace_node(tr, t)));
        region_clear(&tr->passing);
    }
    NEW(g->memory, b->outputs, s->outputs.count);
    for (size_t i = 0; i < s->outputs.count; i++) {
        if (!(b->outputs[i] = demand_has_output(r->demand, s, i)))
            continue;
        TRY(copy_edge(tr, s->outputs.items[i], &e));
        TRY(list_append(g->memory, &g->outputs, e));
    }
    graph_tidy(g);
    return NULL;
}

static tarn_status *build(tracer *tr, bool for_gpu, const plan_request *r) {
    tarn_kernels kernels = tr->env->kernels;
    bool fast = !for_gpu && kernels != TARN_KERNELS_REFERENCE;
    TRY(trace_segment(tr, r));
    if (fast) {
        TRY(widen_floats(tr->env->weights, tr->graph, &tr->scratch));
        TRY(recognise_integer_products(tr->graph));
    }
    tr->graph->fuses_halves = for_gpu;
    TRY(fuse_patterns(tr->graph, fast || for_gpu));
    if (fast)
        TRY(keep_tensors_in_bytes(tr->graph));
    bool prefers_onednn = kernels == TARN_KERNELS_ONEDNN || tr->env->rounds_to_bfloat16;
    if (fast && !prefers_onednn)
        TRY(fuse_prologues(tr->graph));
    return fast ? fuse_formulas(tr->graph, &tr->scratch) : NULL;
}

tarn_status *blueprint_create(const environment *env, bool for_gpu, const plan_request *r,
                              blueprint **result) {
    blueprint *b = memory_alloc(sizeof *b);
    if (!b)
        return out_of_memory();
    *b = (blueprint){.graph.memory = &b->memory};
    tracer tr = {env, b, &b->graph};
    tarn_status *status = build(&tr, for_gpu, r);
    region_free(&tr.passing);
    region_free(&tr.scratch);
    if (status)
        blueprint_free(b);
    else
        *result = b;
    return status;
}

void blueprint_free(blueprint *b) {
    if (b)
        region_free(&b->memory);
    memory_free(b);
}
