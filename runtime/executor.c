/* Runs programs, a segment at a time. A frame holds one reference to each live edge's value. */
#include "base/stack.h"
#include "runtime/context.h"
#include "runtime/device_values.h"

#include <stddef.h>

static tarn_value **slot(tarn_value **frame, const list *edges, size_t index) {
    return &frame[((const edge *)edges->items[index])->id];
}

static void clear(tarn_value **value) {
    tarn_value_free(*value);
    *value = NULL;
}

static tarn_status *not_a_tensor(const segment *s, const edge *e, const tarn_value *value) {
    tarn_status *status = fail(TARN_INVALID_MODEL, "\"%s\" is %s; expected a tensor", e->name,
                               kind_name(value->kind));
    for (size_t position = s->first_node; position < s->end_node; position++) {
        const node *n = graph_node(s->program->graph, position);
        for (int i = 0; i < n->inputs; i++) {
            if (n->in[i] == e)
                return node_error(n, status);
        }
    }
    return status;
}

/* An input that decides shapes is read while planning, so it has to be on the host. */
static tarn_status *gather_inputs(const segment *s, tarn_value **frame, bool for_gpu,
                                  plan_cache *io) {
    static const tensor not_demanded;
    for (size_t i = 0; i < s->inputs.count; i++) {
        tarn_value **value = slot(frame, &s->inputs, i);
        if (*value && (*value)->kind != TARN_TENSOR)
            return not_a_tensor(s, s->inputs.items[i], *value);
        if (!for_gpu || s->keyed[i])
            TRY(value_bring_to_host(value));
        io->inputs[i] = *value ? &(*value)->tensor : &not_demanded;
        io->on_gpu[i] = *value && (*value)->device;
    }
    return NULL;
}

static tarn_status *make_output(const plan *p, size_t index, const plan_cache *io,
                                tarn_value **value) {
    const tensor *t = &p->outputs[index];
    bool on_gpu = plan_makes_on_gpu(p, index);
    if (t->capacity) {
        tensor grown = *t;
        grown.data = io->inputs[p->grown_from[index]]->data;
        clear(value);
        return value_borrow(&grown, value);
    }
    /* A caller's tensor that does not fit is dropped here. The session fills it, or reports it. */
    if (*value && ((*value)->tensor.type != t->type ||
                   !shape_equal(&(*value)->tensor.shape, &t->shape) || !(*value)->device == on_gpu))
        clear(value);
    if (*value)
        return NULL;
    return on_gpu ? value_new_on_gpu(p->lane, t, value)
                  : value_new_tensor(t->type, &t->shape, value);
}

static tarn_status *run_planned(context *c, const segment *s, const demand *d, tarn_value **frame) {
    plan_cache *io;
    TRY(context_cache(c, s, &io));
    bool for_gpu = device_is_gpu(c->env->device);
    TRY(gather_inputs(s, frame, for_gpu, io));
    for (size_t i = 0; for_gpu && !s->program->id && i < s->outputs.count; i++)
        io->on_gpu[s->inputs.count + i] = c->gpu_edges[((const edge *)s->outputs.items[i])->id];
    plan *p;
    TRY(context_plan(c, &(plan_request){s, io->inputs, d, io->on_gpu}, &p));
    if (for_gpu && !p->lane)
        TRY(gather_inputs(s, frame, false, io));
    TRY(context_reserve_arena(c, p->arena_bytes));
    for (size_t i = 0; i < s->outputs.count; i++) {
        if (!tensor_present(&p->outputs[i]))
            continue;
        tarn_value **value = slot(frame, &s->outputs, i);
        TRY(make_output(p, i, io, value));
        io->outputs[i] = &(*value)->tensor;
    }
    region text = {0};
    tarn_status *status = run_plan(c, p, s, io, &text);

    for (size_t i = 0; !status && i < s->outputs.count; i++) {
        if (tensor_present(&p->outputs[i]))
            status = value_own_text(*slot(frame, &s->outputs, i));
    }
    region_free(&text);
    return status;
}

/* One run of a program. */
typedef struct invocation {
    tarn_value *const *inputs;
    tarn_value *const *captures;
    tarn_value *const *targets; /* may be NULL */
    const demand *demand;
} invocation;

static tarn_status *run_program(context *c, const program *p, const invocation *call,
                                tarn_value **results);

typedef struct nested_evaluation {
    evaluation evaluation;
    context *context;
    const segment *segment;
} nested_evaluation;

static tarn_status *run_subgraph(evaluation *e, size_t index, tarn_value *const *in,
                                 tarn_value **out) {
    const nested_evaluation *nested = (const nested_evaluation *)e;
    program *const *programs = nested->segment->subprograms;
    tarn_value *const *captures = e->in + e->node->inputs - e->node->captures;
    for (size_t i = 0; i < index; i++)
        captures += programs[i]->graph->captures;
    return run_program(nested->context, programs[index], &(invocation){in, captures}, out);
}

static tarn_value *value_of(const program *p, tarn_value **frame, const edge *e) {
    return !e ? NULL : edge_is_constant(e) ? p->constants[e->id] : frame[e->id];
}

/* `e->out` is the caller's to free, if it is set. */
static tarn_status *evaluate(nested_evaluation *nested, tarn_value **frame) {
    evaluation *e = &nested->evaluation;
    context *c = nested->context;
    const segment *s = nested->segment;
    const node *n = e->node;
    tarn_value **in;
    NEW(e->memory, in, (size_t)n->inputs);
    NEW(e->memory, e->out, (size_t)n->outputs);
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i])
            TRY(value_bring_to_host(&frame[n->in[i]->id]));
        in[i] = value_of(s->program, frame, n->in[i]);
    }
    e->in = in;
    if (n->op->types && n->inputs && in[0]) {
        REQUIRE(in[0]->kind == TARN_TENSOR, "the input is %s; expected a tensor",
                kind_name(in[0]->kind));
        TRY(expect_type(&in[0]->tensor, "the input", n->op->types));
    }
    step_start start = context_start_step(c);
    TRY(s->evaluator->evaluate(e));
    if (c->options.on_step) {
        planned_step done = {.step.detail = s->evaluator->engine,
                             .node = n,
                             .family = s->family,
                             .reason = device_dynamic_reason(c->env->device)};
        context_report(c, &done, n->outputs && e->out[0] ? &e->out[0]->tensor : &(tensor){0},
                       start);
    }
    for (int i = 0; i < n->outputs; i++) {
        if (!n->out[i] || !n->out[i]->uses)
            continue;
        if (!e->out[i])
            return fail(TARN_INTERNAL_ERROR, "output %d was not produced", i);
        clear(&frame[n->out[i]->id]);
        frame[n->out[i]->id] = value_retain(e->out[i]);
    }
    return NULL;
}

static tarn_status *run_dynamic(context *c, const segment *s, tarn_value **frame) {
    const node *n = graph_node(s->program->graph, s->first_node);
    /* Enough for most nodes, which then allocate nothing for their lists of values. */
    _Alignas(max_align_t) char room[128];
    region memory = {.next = room, .left = sizeof room};
    nested_evaluation nested = {{.node = n, .memory = &memory, .run_subgraph = run_subgraph}, c, s};
    tarn_status *status = evaluate(&nested, frame);
    for (int i = 0; nested.evaluation.out && i < n->outputs; i++)
        tarn_value_free(nested.evaluation.out[i]);
    region_free(&memory);
    return node_error(n, status);
}

static size_t list_operands(const segment *s, tarn_value **frame, edge *const *edges, int count,
                            tarn_binding *listed) {
    size_t found = 0;
    for (int i = 0; i < count; i++) {
        tarn_value *value = value_of(s->program, frame, edges[i]);
        if (value)
            listed[found++] = (tarn_binding){edges[i]->name, value};
    }
    return found;
}

static tarn_status *show_node(const context *c, const segment *s, tarn_value **frame) {
    const node *n = graph_node(s->program->graph, s->first_node);
    tarn_binding *operands = memory_alloc((size_t)(n->inputs + n->outputs) * sizeof *operands);
    if (!operands)
        return out_of_memory();
    tarn_node_info info = {n->name, n->label, operands,
                           list_operands(s, frame, n->in, n->inputs, operands)};
    info.outputs = operands + info.input_count;
    info.output_count = list_operands(s, frame, n->out, n->outputs, operands + info.input_count);
    c->options.on_node(c->options.user, &info);
    memory_free(operands);
    return NULL;
}

static tarn_status *run_segments(context *c, const program *p, const demand *d,
                                 tarn_value **frame) {
    TRY(context_check_cancelled(c));
    for (size_t i = 0; i < p->segments.count; i++) {
        const segment *s = p->segments.items[i];
        if (demand_has_segment(d, s)) {
            TRY(s->evaluator ? run_dynamic(c, s, frame) : run_planned(c, s, d, frame));
            if (c->options.on_node)
                TRY(show_node(c, s, frame));
        }
        for (size_t k = 0; k < s->released.count; k++)
            clear(slot(frame, &s->released, k));
    }
    return NULL;
}

static tarn_status *run_program(context *c, const program *p, const invocation *call,
                                tarn_value **results) {
    const graph *g = p->graph;
    TRY(stack_require(0));
    if (!c->frames[p->id])
        NEW(&c->memory, c->frames[p->id], (size_t)g->edge_count);
    tarn_value **frame = c->frames[p->id];
    size_t declared = g->inputs.count - (size_t)g->captures;
    for (size_t i = 0; i < g->inputs.count; i++)
        *slot(frame, &g->inputs, i) =
            value_retain(i < declared ? call->inputs[i] : call->captures[i - declared]);
    for (size_t i = 0; call->targets && i < g->outputs.count; i++) {
        const edge *e = g->outputs.items[i];
        if (call->targets[i] && e->producer && !frame[e->id])
            frame[e->id] = value_retain(call->targets[i]);
    }
    tarn_status *status = run_segments(c, p, call->demand, frame);
    for (size_t i = 0; !status && i < g->outputs.count; i++) {
        tarn_value *result = value_of(p, frame, g->outputs.items[i]);
        results[i] = result ? value_retain(result) : NULL;
    }
    for (int id = 0; id < g->edge_count; id++) {
        if (frame[id])
            clear(&frame[id]);
    }
    return status;
}

static tarn_status *mark_gpu_edges(context *c, const graph *g) {
    if (!c->gpu_edges)
        NEW(&c->memory, c->gpu_edges, (size_t)g->edge_count);
    for (size_t i = 0; i < g->outputs.count; i++)
        c->gpu_edges[((const edge *)g->outputs.items[i])->id] = c->wanted_on_gpu[i];
    return NULL;
}

tarn_status *context_run(context *c, const program *p, const tarn_run_options *options) {
    c->options = *options;
    c->start_ns = options->on_step || options->timeout_ms ? context_clock() : 0;
    if (device_is_gpu(c->env->device))
        TRY(mark_gpu_edges(c, p->graph));
    bool partial = memchr(c->wanted, false, p->graph->outputs.count);
    if (partial)
        TRY(demand_update(&c->demand, &c->memory, p, c->wanted));
    /* The main graph captures nothing. */
    invocation call = {c->inputs, c->inputs, c->targets, partial ? &c->demand : NULL};
    return run_program(c, p, &call, c->results);
}
