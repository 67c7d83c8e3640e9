/* tarn_session_estimate: shapes are inferred through the file's nodes, and what is small and known
 * is computed, since shapes depend on it. No weight is needed. */
#include "base/stack.h"
#include "graph/ops/control/control.h"
#include "runtime/session.h"
#include "runtime/work.h"

#include <math.h>

enum { LARGEST_COMPUTED_BYTES = 64 << 10 };

/* An edge. Its tensor is not present while the shape is unknown, and has data if that is known. */
typedef struct fact {
    tensor tensor;
    bool of_weights; /* it depends on no input, so it is computed on loading */
    double bytes;    /* that it holds */
    int readers_left;
} fact;

typedef struct estimator {
    const environment *env;
    graph results; /* only its memory, for what is computed */
    double flops, live_bytes, peak_bytes;
    size_t uncounted;
} estimator;

static tarn_status *start_facts(estimator *e, const graph *g, fact **result) {
    fact *facts;
    NEW(e->results.memory, facts, (size_t)g->edge_count);
    for (size_t at = 0; at <= g->nodes.count; at++) {
        const node *n = at < g->nodes.count ? graph_node(g, at) : NULL;
        edge *const *read = n ? n->in : (edge *const *)g->outputs.items;
        for (size_t i = 0; i < (n ? (size_t)n->inputs : g->outputs.count); i++) {
            if (read[i])
                facts[read[i]->id] = (fact){read[i]->tensor, tensor_present(&read[i]->tensor),
                                            .readers_left = facts[read[i]->id].readers_left + 1};
        }
    }
    *result = facts;
    return NULL;
}

static void hold(estimator *e, fact *f) {
    f->bytes = f->of_weights || !f->readers_left ? 0 : (double)tensor_bytes(&f->tensor);
    e->live_bytes += f->bytes;
    e->peak_bytes = fmax(e->peak_bytes, e->live_bytes);
}

static void let_inputs_go(estimator *e, const node *n, fact *facts) {
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && !--facts[n->in[i]->id].readers_left)
            e->live_bytes -= facts[n->in[i]->id].bytes;
    }
}

static bool is_known(const tensor *t) {
    return t->constancy != VARIABLE;
}

static bool is_small(const tensor *t) {
    return tensor_bytes(t) <= LARGEST_COMPUTED_BYTES;
}

static tarn_status *estimate_graph(estimator *e, const graph *g, fact *facts);

static tarn_status *estimate_branch(estimator *e, const node *n, fact *facts) {
    const graph *first = n->subgraphs.items[THEN_BRANCH];
    bool otherwise = !tensor_integer(&facts[n->in[0]->id].tensor, 0);
    const graph *g = n->subgraphs.items[otherwise ? ELSE_BRANCH : THEN_BRANCH];
    edge *const *captured = n->in + n->inputs - n->captures + (otherwise ? first->captures : 0);
    fact *inner;
    TRY(start_facts(e, g, &inner));
    for (size_t i = 0; i < g->inputs.count; i++) {
        fact *f = &inner[((const edge *)g->inputs.items[i])->id];
        *f = (fact){facts[captured[i]->id].tensor, facts[captured[i]->id].of_weights,
                    .readers_left = f->readers_left};
    }
    double before = e->live_bytes;
    TRY(estimate_graph(e, g, inner));
    e->live_bytes = before;
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i])
            facts[n->out[i]->id].tensor = inner[((const edge *)g->outputs.items[i])->id].tensor;
    }
    return NULL;
}

/* A node that fails on the values that it is given still has its shapes. */
static void compute(estimator *e, call *c, region *scratch) {
    tarn_status *status = fold_call(e->env, c, &e->results, scratch);
    for (int i = 0; status && i < c->outputs; i++)
        c->out[i].constancy = VARIABLE;
    tarn_status_free(status);
}

static tarn_status *estimate_call(estimator *e, const node *n, fact *facts, region *scratch) {
    call c;
    TRY(node_call(n, scratch, &c));
    bool computes = !(n->op->flags & OP_RANDOM), of_weights = computes;
    for (int i = 0; i < n->inputs; i++) {
        if (!n->in[i])
            continue;
        const tensor *t = &facts[n->in[i]->id].tensor;
        if (!tensor_present(t) || (input_in(i, n->op->value_inputs) && !is_known(t))) {
            e->uncounted++;
            return NULL;
        }
        c.in[i] = *t;
        of_weights &= facts[n->in[i]->id].of_weights;
        computes &= input_in(i, n->op->shape_only_inputs) || (is_known(t) && is_small(t));
    }
    TRY(node_infer(n, scratch, &c));
    double flops = work_of(&c).flops;
    e->flops += of_weights ? 0 : flops;
    for (int i = 0; i < n->outputs; i++)
        computes &= is_small(&c.out[i]);
    if (computes && flops <= LARGEST_COMPUTED_BYTES)
        compute(e, &c, scratch);
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i])
            facts[n->out[i]->id] =
                (fact){c.out[i], of_weights, .readers_left = facts[n->out[i]->id].readers_left};
    }
    return NULL;
}

static tarn_status *estimate_node(estimator *e, const node *n, fact *facts) {
    const tensor *first = n->inputs && n->in[0] ? &facts[n->in[0]->id].tensor : &(tensor){0};
    if (node_is(n, "If") && is_known(first) && first->type == TARN_BOOL && tensor_count(first) == 1)
        return estimate_branch(e, n, facts);
    if (n->op->flags & OP_DYNAMIC) {
        e->uncounted++;
        return NULL;
    }
    region scratch = {0};
    tarn_status *status = estimate_call(e, n, facts, &scratch);
    region_free(&scratch);
    return status;
}

static tarn_status *estimate_graph(estimator *e, const graph *g, fact *facts) {
    TRY(stack_require(0));
    for (size_t at = 0; at < g->nodes.count; at++) {
        const node *n = graph_node(g, at);
        if (!n->op)
            continue;
        bool is_view = node_has_engine(n, "reshape");
        TRY(node_error(n, estimate_node(e, n, facts)));
        if (is_view)
            let_inputs_go(e, n, facts);
        for (int i = 0; i < n->outputs; i++) {
            if (n->out[i])
                hold(e, &facts[n->out[i]->id]);
        }
        if (!is_view)
            let_inputs_go(e, n, facts);
    }
    return NULL;
}

static tarn_status *estimate_model(estimator *e, const model *m, const tarn_binding *inputs,
                                   size_t count) {
    TRY(model_check_supported(m));
    fact *facts;
    map given = {0};
    TRY(start_facts(e, m->graph, &facts));
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i].name || !inputs[i].value)
            return fail(TARN_INVALID_ARGUMENT, "an input or its name is NULL");
        TRY(map_put_name(e->results.memory, &given, inputs[i].name, inputs[i].value));
    }
    for (size_t i = 0; i < m->graph->inputs.count; i++) {
        const edge *input = m->graph->inputs.items[i];
        const tarn_value *value = map_get_name(&given, input->name);
        if (!value)
            return fail(TARN_INVALID_ARGUMENT, "input \"%s\" is missing", input->name);
        if (value->kind != TARN_TENSOR)
            continue;
        const tensor *t = &value->tensor;
        bool is_read = is_small(t) && !value->device && !t->capacity;
        facts[input->id].tensor = (tensor){t->type, .constancy = is_read ? PLAN_CONSTANT : VARIABLE,
                                           .shape = t->shape, is_read ? t->data : NULL};
        facts[input->id].readers_left++; /* the caller keeps it */
        hold(e, &facts[input->id]);
    }
    return estimate_graph(e, m->graph, facts);
}

tarn_status *tarn_session_estimate(const tarn_session *s, const tarn_binding *inputs,
                                   size_t input_count, tarn_estimate *estimate) {
    if (!s || (input_count && !inputs) || !estimate || estimate->struct_size < sizeof *estimate)
        return fail(TARN_INVALID_ARGUMENT, "an argument is NULL, or struct_size is not set");
    if (s->fixed.program)
        return fail(TARN_INVALID_ARGUMENT, "an estimate needs a session that has describe_only");
    region memory = {0};
    estimator e = {&s->env, {&memory}};
    caller_state caller = session_enter(s, team_find(1));
    tarn_status *status = estimate_model(&e, &s->fixed.model, inputs, input_count);
    region_free(&memory);
    if (!status)
        *estimate = (tarn_estimate){estimate->struct_size, count_of(e.flops),
                                    count_of(e.peak_bytes), e.uncounted};
    return session_leave(s, caller, status);
}
