/* Shape inference for one segment. */
#include "graph/import/model.h"
#include "runtime/plan.h"

/* What shapes alone determine is worth folding only while it is small: plans are many. */
enum { LARGEST_FOLDED_BYTES = 256 * 1024 };

typedef struct specialiser {
    const environment *env;
    graph *graph;
    region scratch;
    map copies; /* by the id of the model's edge */
} specialiser;

static tarn_status *copy_edge(specialiser *sp, const edge *e, edge **copy) {
    *copy = map_get(&sp->copies, &e->id, sizeof e->id);
    if (*copy)
        return NULL;
    TRY(graph_add_edge(sp->graph, e->name, copy));
    (*copy)->tensor = e->tensor;
    return map_put(&sp->scratch, &sp->copies, &e->id, sizeof e->id, *copy);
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

static tarn_status *copy_node(specialiser *sp, const node *original, bool decides_shapes) {
    region *memory = sp->graph->memory;
    node *n;
    TRY(graph_add_node(sp->graph, original->name, original->op, original->inputs, original->outputs,
                       &n));
    n->label = original->label;
    for (int i = 0; i < n->inputs; i++) {
        if (original->in[i])
            TRY(copy_edge(sp, original->in[i], &n->in[i]));
    }
    for (int i = 0; i < n->outputs; i++) {
        if (original->out[i])
            TRY(copy_edge(sp, original->out[i], &n->out[i]));
    }
    uint32_t unread = n->op->shape_only_inputs | (can_fold(n) ? 0 : n->op->weight_inputs);
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && !input_in(i, unread))
            TRY(weights_pin(sp->env->weights, &n->in[i]->tensor));
    }
    call c;
    TRY(node_call(n, &sp->scratch, &c));
    TRY(node_infer(original, memory, &c));
    n->params = c.params;
    if (c.tolerated && is_first_time(sp->env->warnings, c.tolerated))
        report_warning(&sp->env->warner, "node \"%s\" (%s): %s", n->name, n->label, c.tolerated);

    size_t bytes = 0;
    for (int i = 0; i < n->outputs; i++)
        bytes += tensor_bytes(&c.out[i]);
    bool fold = can_fold(n) && (decides_shapes || bytes <= LARGEST_FOLDED_BYTES);
    if (fold) {
        TRY(fold_call(sp->env, &c, sp->graph));
        n->op = NULL;
    }
    for (int i = 0; i < n->outputs; i++) {
        if (!original->out[i] || !n->out[i])
            continue;
        n->out[i]->tensor = c.out[i];
        n->out[i]->producer = fold ? NULL : n;
        compare_with_declared(sp->env, original, original->out[i], &c.out[i].shape);
    }
    return NULL;
}

static tarn_status *copy_segment(specialiser *sp, const plan_request *r, const tensor *inputs) {
    const segment *s = r->segment;
    graph *g = sp->graph;
    edge *e;
    for (size_t i = 0; i < s->inputs.count; i++) {
        TRY(copy_edge(sp, s->inputs.items[i], &e));
        e->tensor = inputs[i];
        TRY(list_append(g->memory, &g->inputs, e));
    }
    for (size_t i = s->first_node; i < s->end_node; i++) {
        const node *n = graph_node(s->program->graph, i);
        if (demand_runs(r->demand, i))
            TRY(node_error(n, copy_node(sp, n, s->program->decides_shapes[i])));
    }
    for (size_t i = 0; i < s->outputs.count; i++) {
        if (!demand_has_output(r->demand, s, i))
            continue;
        TRY(copy_edge(sp, s->outputs.items[i], &e));
        TRY(list_append(g->memory, &g->outputs, e));
    }
    graph_tidy(g);
    return NULL;
}

tarn_status *specialise(const environment *env, const plan_request *r, const tensor *inputs,
                        graph *result) {
    specialiser sp = {env, result};
    tarn_status *status = copy_segment(&sp, r, inputs);
    region_free(&sp.scratch);
    return status;
}
