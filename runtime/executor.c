/* Runs programs, a segment at a time. A frame holds one reference to each live edge's value. */
#include "base/stack.h"
#include "runtime/context.h"

#include <stddef.h>
#include <stdio.h>
#include <time.h>

static uint64_t now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (uint64_t)t.tv_sec * 1000000000u + (uint64_t)t.tv_nsec;
}

static tarn_status *check_cancelled(const context *c) {
    const tarn_run_options *o = &c->options;
    if (o->should_stop && o->should_stop(o->user))
        return fail(TARN_CANCELLED, "the run was cancelled");
    if (o->timeout_ms && (now_ns() - c->start_ns) / 1000000 >= o->timeout_ms)
        return fail(TARN_CANCELLED, "the run passed its time limit of %" PRIu64 " ms",
                    o->timeout_ms);
    return NULL;
}

static void report_step(const context *c, const planned_step *s, const tensor *out,
                        uint64_t start) {
    uint64_t end = now_ns();
    char name[256];
    snprintf(name, sizeof name, "%s:%s", s->family, s->step.detail);
    tarn_step_info info = {.node = s->node->name,
                           .op = s->node->label,
                           .device = s->step.lane ? "cuda" : "cpu",
                           .kernel = name,
                           .reason = s->reason ? s->reason : "",
                           .layout = layout_name(out->layout),
                           .type = out->type,
                           .rank = (size_t)out->shape.rank,
                           .dims = out->shape.dims,
                           .start_ns = start - c->start_ns,
                           .duration_ns = end - start};
    c->options.on_step(c->options.user, &info);
}

static void *address(const context *c, const plan_cache *io, const buffer *b) {
    switch (b->kind) {
    case BUFFER_INPUT:
        return io->inputs[b->index]->data;
    case BUFFER_OUTPUT:
        return io->outputs[b->index]->data;
    case BUFFER_SLICE:
        return (char *)address(c, io, b->whole) +
               b->bytes / (size_t)b->loop->samples * (size_t)b->loop->at;
    default:
        return SEPARATE_ALLOCATIONS ? b->own : (b->on_gpu ? c->lane.arena : c->arena) + b->offset;
    }
}

/* Returns the mark to go on from. The last slice ends with the batch, and may repeat samples. */
static size_t pass_mark(batch_loop *loop, size_t mark) {
    int64_t last = loop->batch - loop->samples;
    if (mark != loop->first_mark && loop->at == last)
        return mark;
    loop->at = mark == loop->first_mark ? 0 : min_i64(loop->at + loop->samples, last);
    return loop->first_mark;
}

static tarn_status *run_steps(context *c, const plan *p, const plan_cache *io, region *text) {
    for (size_t i = 0; i < p->steps.count; i++) {
        planned_step *s = p->steps.items[i];
        if (s->loop) {
            i = pass_mark(s->loop, i);
            continue;
        }
        call *operands = &s->step.call;
        TRY(check_cancelled(c));
        /* The outputs follow the inputs in one array. */
        for (int k = 0; k < operands->inputs + operands->outputs; k++) {
            if (s->buffers[k])
                operands->in[k].data = address(c, io, s->buffers[k]);
        }
        s->step.scratch = s->scratch ? address(c, io, s->scratch) : NULL;
        s->step.text = text;
        uint64_t start = c->options.on_step ? now_ns() : 0;
        TRY(node_error(s->node, s->step.run(&s->step)));
        if (!c->options.on_step)
            continue;
        if (s->step.lane)
            TRY(node_error(s->node, lane_finish(s->step.lane)));
        report_step(c, s, operands->out, start);
    }
    return NULL;
}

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

static tarn_status *run_planned(context *c, const segment *s, const demand *d, tarn_value **frame) {
    static const tensor not_demanded;
    plan_cache *io;
    TRY(context_cache(c, s, &io));
    for (size_t i = 0; i < s->inputs.count; i++) {
        const tarn_value *value = *slot(frame, &s->inputs, i);
        if (value && value->kind != TARN_TENSOR)
            return not_a_tensor(s, s->inputs.items[i], value);
        io->inputs[i] = value ? &value->tensor : &not_demanded;
    }
    plan *p;
    TRY(context_plan(c, &(plan_request){s, io->inputs, d}, &p));
    TRY(context_reserve_arena(c, p->arena_bytes));
    for (size_t i = 0; i < s->outputs.count; i++) {
        tarn_value **value = slot(frame, &s->outputs, i);
        const tensor *t = &p->outputs[i];
        if (!tensor_present(t))
            continue;
        if (t->capacity) {
            tensor grown = *t;
            grown.data = io->inputs[p->grown_from[i]]->data;
            clear(value);
            TRY(value_borrow(&grown, value));
        }
        /* A caller's tensor that does not fit is dropped here, and reported by the session. */
        if (*value &&
            ((*value)->tensor.type != t->type || !shape_equal(&(*value)->tensor.shape, &t->shape)))
            clear(value);
        if (!*value)
            TRY(value_new_tensor(t->type, &t->shape, value));
        io->outputs[i] = &(*value)->tensor;
    }
    region text = {0};
    tarn_status *status = run_steps(c, p, io, &text);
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
    const context *c = nested->context;
    const segment *s = nested->segment;
    const node *n = e->node;
    tarn_value **in;
    NEW(e->memory, in, (size_t)n->inputs);
    NEW(e->memory, e->out, (size_t)n->outputs);
    for (int i = 0; i < n->inputs; i++)
        in[i] = value_of(s->program, frame, n->in[i]);
    e->in = in;
    if (n->op->types && n->inputs && in[0]) {
        REQUIRE(in[0]->kind == TARN_TENSOR, "the input is %s; expected a tensor",
                kind_name(in[0]->kind));
        TRY(expect_type(&in[0]->tensor, "the input", n->op->types));
    }
    uint64_t start = c->options.on_step ? now_ns() : 0;
    TRY(s->evaluator->evaluate(e));
    if (c->options.on_step) {
        planned_step done = {.step.detail = s->evaluator->engine,
                             .node = n,
                             .family = s->family,
                             .reason = device_dynamic_reason(c->env->device)};
        report_step(c, &done, n->outputs && e->out[0] ? &e->out[0]->tensor : &(tensor){0}, start);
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

static tarn_status *run_segments(context *c, const program *p, const demand *d,
                                 tarn_value **frame) {
    TRY(check_cancelled(c));
    for (size_t i = 0; i < p->segments.count; i++) {
        const segment *s = p->segments.items[i];
        if (demand_has_segment(d, s))
            TRY(s->evaluator ? run_dynamic(c, s, frame) : run_planned(c, s, d, frame));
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

tarn_status *context_run(context *c, const program *p, const tarn_run_options *options) {
    c->options = *options;
    c->start_ns = options->on_step || options->timeout_ms ? now_ns() : 0;
    bool partial = memchr(c->wanted, false, p->graph->outputs.count);
    if (partial)
        TRY(demand_update(&c->demand, &c->memory, p, c->wanted));
    /* The main graph captures nothing. */
    invocation call = {c->inputs, c->inputs, c->targets, partial ? &c->demand : NULL};
    return run_program(c, p, &call, c->results);
}
