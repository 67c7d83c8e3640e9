/* From a resized blueprint to steps: kernels, and the buffer behind each tensor. */
#include "graph/passes/passes.h"
#include "runtime/planner.h"
#include "runtime/replay.h"

static tarn_status *connect_inputs(planner *pl, const node *n, planned_step *s) {
    for (int i = 0; i < n->inputs; i++) {
        if (!n->in[i] || input_in(i, n->op->shape_only_inputs))
            continue;
        placed *source;
        TRY(find_placed(pl, n->in[i], false, s->step.call.in[i].layout, &source));
        s->buffers[i] = source->buffer;
    }
    return NULL;
}

static tarn_status *use_gpu(planner *pl, const node *n, const step *prepared, planned_step *s) {
    s->step = *prepared;
    s->family = prepared->lane->driver->name;
    for (int i = 0; i < n->inputs; i++) {
        if (!n->in[i] || !device_reads_input(n->op, i))
            continue;
        placed *source;
        TRY(find_placed(pl, n->in[i], true, s->step.call.in[i].layout, &source));
        s->buffers[i] = source->buffer;
        s->step.call.in[i].data = source->tensor.data;
    }
    return NULL;
}

static tarn_status *use_cpu(planner *pl, const node *n, planned_step *s) {
    for (int i = 0; i < n->inputs; i++) {
        placed *source;
        if (n->in[i]) {
            TRY(find_original(pl, n->in[i], &source));
            s->step.call.in[i] = source->tensor;
        }
    }
    TRY(select_kernel(pl->env, &pl->plan->memory, &s->step, &s->family));
    return connect_inputs(pl, n, s);
}

static bool reshapes_on_gpu(const planner *pl, const node *n) {
    const placed *source = node_has_engine(n, "reshape") ? pl->edges[n->in[0]->id].original : NULL;
    return source && source->on_gpu;
}

static tarn_status *place_outputs(planner *pl, const node *n, planned_step *s) {
    const call *c = &s->step.call;
    for (int i = 0; i < n->outputs; i++) {
        if (!n->out[i])
            continue;
        buffer **b = &s->buffers[n->inputs + i];
        placed **result = &pl->edges[n->out[i]->id].original;
        if (s->step.is_view && i == 0) {
            *b = s->buffers[0];
            c->out[0].data = c->in[0].data;
            c->out[0].constancy = *b ? VARIABLE : c->in[0].constancy;
        } else {
            TRY(new_buffer(pl, tensor_bytes(&c->out[i]), s->step.lane != NULL, b));
        }
        TRY(place(pl, &c->out[i], *b, result));
        c->out[i] = (*result)->tensor;
    }
    return NULL;
}

static tarn_status *plan_node(planner *pl, const node *n, assignment where) {
    planned_step *s;
    TRY(new_step(pl, n, n->inputs + n->outputs, &s));
    call *c = &s->step.call;
    TRY(node_call(n, &pl->plan->memory, c));
    if (call_writes_nothing(c))
        return place_outputs(pl, n, s);
    if (reshapes_on_gpu(pl, n)) {
        placed *viewed;
        TRY(find_placed(pl, n->in[0], true, LAYOUT_PLAIN, &viewed));
        return place(pl, &c->out[0], viewed->buffer, &pl->edges[n->out[0]->id].original);
    }

    TRY(where.on_gpu ? use_gpu(pl, n, where.on_gpu, s) : use_cpu(pl, n, s));
    s->reason = where.reason;
    TRY(place_outputs(pl, n, s));
    TRY(new_buffer(pl, s->step.scratch_bytes, s->step.lane != NULL, &s->scratch));
    return s->step.is_view ? NULL : list_append(&pl->plan->memory, &pl->plan->steps, s);
}

/* A result is written straight into its output, unless that memory is already spoken for. */
static tarn_status *plan_output(planner *pl, const edge *e, size_t index) {
    pl->plan->outputs[index] = (tensor){.type = e->tensor.type, .shape = e->tensor.shape};
    if (!tensor_count(&e->tensor))
        return NULL;
    placed *result;
    bool on_gpu = plan_makes_on_gpu(pl->plan, index);
    TRY(find_placed(pl, e, on_gpu, LAYOUT_PLAIN, &result));
    if (!result->buffer || result->buffer->kind != BUFFER_ARENA)
        TRY(add_copy(pl, e, result, LAYOUT_PLAIN, &result));
    if (result->buffer)
        *result->buffer = (buffer){BUFFER_OUTPUT, on_gpu, .index = index};
    return NULL;
}

static tarn_status *plan_inputs(planner *pl, const graph *g) {
    for (size_t i = 0; i < g->inputs.count; i++) {
        const edge *e = g->inputs.items[i];
        buffer *b;
        TRY(new_buffer(pl, edge_is_constant(e) ? 0 : tensor_bytes(&e->tensor), false, &b));
        if (b)
            *b = (buffer){BUFFER_INPUT, pl->plan->lane && pl->plan->on_gpu[i], .index = i};
        TRY(place(pl, &e->tensor, b, &pl->edges[e->id].original));
    }
    return NULL;
}

static tarn_status *plan_nodes(planner *pl, graph *g, const list *sections) {
    assignment *assigned = NULL, cpu = {.reason = pl->env->device->off_gpu};
    if (pl->plan->lane)
        TRY(assign_devices(pl, g, &assigned));
    batch_loop *loop = NULL;
    for (size_t i = 0, closed = 0; i < g->nodes.count; i++) {
        const batch_section *section = closed < sections->count ? sections->items[closed] : NULL;
        const node *n = graph_node(g, i);
        if (section && section->first == i)
            TRY(open_batch_loop(pl, section, &loop));
        TRY(node_error(n, plan_node(pl, n, assigned ? assigned[i] : cpu)));
        if (section && section->end == i + 1) {
            TRY(close_batch_loop(pl, section, loop));
            closed++;
        }
    }
    return NULL;
}

static tarn_status *build(planner *pl, const plan_request *r, bool *fits) {
    const segment *s = r->segment;
    plan *p = pl->plan;
    graph g = {.memory = &p->memory};
    TRY(copy_request_inputs(r, &p->memory, &p->inputs));
    TRY(blueprint_resize(pl->env, p->blueprint, p->inputs, &g, fits));
    if (!*fits)
        return NULL;
    size_t *grown_from;
    TRY(plan_caches(pl, r, &g, &grown_from));
    TRY(avoid_copies(&g));
    list sections = {0};
    if (!p->lane && pl->env->kernels != TARN_KERNELS_REFERENCE)
        TRY(slice_batches(&g, &pl->env->cpu, &pl->scratch, &sections));
    NEW(&pl->scratch, pl->edges, (size_t)g.edge_count);
    NEW(&p->memory, p->outputs, s->outputs.count);
    NEW(&p->memory, p->grown_from, s->outputs.count);
    if (p->lane) {
        NEW(&p->memory, p->on_gpu, segment_ends(s));
        memcpy(p->on_gpu, r->on_gpu, segment_ends(s));
        p->outputs_on_gpu = p->on_gpu + s->inputs.count;
    }
    TRY(plan_inputs(pl, &g));
    TRY(plan_nodes(pl, &g, &sections));
    for (size_t i = 0, planned = 0; i < s->outputs.count; i++) {
        if (!demand_has_output(r->demand, s, i))
            continue;
        const edge *e = g.outputs.items[planned];
        TRY(plan_output(pl, e, i));
        if (grown_from[planned++]) {
            p->grown_from[i] = grown_from[planned - 1] - 1;
            p->outputs[i].shape = e->sized_as->tensor.shape;
            p->outputs[i].capacity = p->inputs[p->grown_from[i]].capacity;
        }
    }
    TRY(join_chains(pl));
    if (p->lane)
        TRY(replay_prepare(p, segment_ends(s)));
    return arena_lay_out(p);
}

tarn_status *plan_create(const environment *env, device_lane *lane, const blueprint *b,
                         const plan_request *r, plan **result) {
    *result = NULL;
    if (!demand_matches(r->demand, r->segment, b->outputs))
        return NULL;
    plan *p = memory_alloc(sizeof *p);
    if (!p)
        return out_of_memory();
    *p = (plan){.blueprint = b, .team = team_current(), .lane = lane};
    planner pl = {env, p};
    bool fits = false;
    tarn_status *status = build(&pl, r, &fits);
    region_free(&pl.scratch);
    if (status || !fits)
        plan_free(p);
    else
        *result = p;
    return status;
}

static bool has_inputs(const plan *p, const plan_request *r) {
    for (size_t i = 0; i < r->segment->inputs.count; i++) {
        const tensor *a = &p->inputs[i], *b = r->inputs[i];
        if (a->type != b->type || a->capacity != b->capacity ||
            !shape_equal(&a->shape, &b->shape) ||
            (a->constancy == PLAN_CONSTANT &&
             (b->capacity || memcmp(a->data, b->data, tensor_bytes(a)) != 0)))
            return false;
    }
    return true;
}

bool plan_fits(const plan *p, const plan_request *r) {
    return has_inputs(p, r) && demand_matches(r->demand, r->segment, p->blueprint->outputs) &&
           team_equal(p->team, team_current()) &&
           (!p->lane || !memcmp(p->on_gpu, r->on_gpu, segment_ends(r->segment)));
}

void plan_free(plan *p) {
    if (p)
        region_free(&p->memory);
    memory_free(p);
}
