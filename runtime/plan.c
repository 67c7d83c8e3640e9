/* From a resized blueprint to steps: kernels, reorders, transfers, and the buffer behind each
 * tensor. */
#include "backends/cpu/support/copy.h"
#include "graph/passes/passes.h"
#include "runtime/planner.h"

static _Alignas(MEMORY_ALIGNMENT) char no_elements[1];

tarn_status *place(planner *pl, const tensor *t, buffer *b, placed **result) {
    NEW(&pl->scratch, *result, 1);
    **result = (placed){*t, b};
    if (!tensor_count(t))
        (*result)->tensor.data = no_elements;
    return NULL;
}

static bool on_gpu(const placed *p) {
    return p->buffer && p->buffer->on_gpu;
}

tarn_status *new_buffer(planner *pl, size_t bytes, bool gpu, buffer **b) {
    *b = NULL;
    if (bytes) {
        NEW(&pl->plan->memory, *b, 1);
        (*b)->bytes = bytes;
        (*b)->on_gpu = gpu;
    }
    return NULL;
}

tarn_status *new_step(planner *pl, const node *n, int tensors, planned_step **s) {
    NEW(&pl->plan->memory, *s, 1);
    NEW(&pl->plan->memory, (*s)->buffers, (size_t)tensors);
    (*s)->node = n;
    return NULL;
}

static tarn_status *run_copy(step *s) {
    copy_tensor(&s->call.out[0], &s->call.in[0]);
    return NULL;
}

/* A step, yet to be told how to run, that puts the data of `from` in a new buffer. */
static tarn_status *add_pair_step(planner *pl, const edge *e, const char *label, const placed *from,
                                  layout l, planned_step **result) {
    node *name;
    NEW(&pl->plan->memory, name, 1);
    *name = (node){.name = e->name, .label = label};
    planned_step *s;
    tensor *pair;
    TRY(new_step(pl, name, 2, &s));
    NEW(&pl->plan->memory, pair, 2);
    pair[0] = pair[1] = from->tensor;
    pair[1].layout = l;
    pair[1].constancy = VARIABLE;
    s->step.call = (call){.in = pair, .out = pair + 1, .inputs = 1, .outputs = 1};
    s->buffers[0] = from->buffer;
    TRY(new_buffer(pl, tensor_bytes(pair), false, &s->buffers[1]));
    *result = s;
    return list_append(&pl->plan->memory, &pl->plan->steps, s);
}

tarn_status *add_copy(planner *pl, const edge *e, const placed *from, layout l, placed **to) {
    planned_step *s;
    TRY(add_pair_step(pl, e, from->tensor.layout == l ? "Copy" : "Reorder", from, l, &s));
    TRY(weights_align(pl->env->weights, &pl->plan->memory, s->step.call.in));
    s->step.run = run_copy;
    s->step.detail = "copy";
    s->family = "native";
    return place(pl, s->step.call.out, s->buffers[1], to);
}

static tarn_status *run_transfer(step *s, cuda_direction direction) {
    const tensor *from = &s->call.in[0];
    return ON_LANE(s->lane, transfer, s->call.out[0].data, from->data, tensor_bytes(from),
                   direction);
}

static tarn_status *run_upload(step *s) {
    return run_transfer(s, TO_DEVICE);
}

static tarn_status *run_download(step *s) {
    return run_transfer(s, TO_HOST);
}

/* A transfer is a plain copy whose ends are on different devices. */
static tarn_status *add_transfer(planner *pl, const edge *e, const placed *from, placed **to) {
    bool down = on_gpu(from);
    planned_step *s;
    TRY(add_pair_step(pl, e, down ? "Download" : "Upload", from, LAYOUT_PLAIN, &s));
    s->step.run = down ? run_download : run_upload;
    s->step.detail = "transfer";
    s->step.lane = pl->plan->lane;
    s->family = "cuda";
    s->buffers[1]->on_gpu = !down;
    return place(pl, s->step.call.out, s->buffers[1], to);
}

tarn_status *find_original(planner *pl, const edge *e, placed **result) {
    if (!pl->edges[e->id].original)
        TRY(place(pl, &e->tensor, NULL, &pl->edges[e->id].original));
    *result = pl->edges[e->id].original;
    return NULL;
}

/* Replaces `*p` with its copy on the other device. */
static tarn_status *cross(planner *pl, const edge *e, placed **p) {
    if (!pl->edges[e->id].moved)
        TRY(add_transfer(pl, e, *p, &pl->edges[e->id].moved));
    *p = pl->edges[e->id].moved;
    return NULL;
}

/* On the host. */
static tarn_status *find_in_layout(planner *pl, const edge *e, layout l, placed **result) {
    TRY(find_original(pl, e, result));
    if (on_gpu(*result))
        TRY(cross(pl, e, result));
    if ((*result)->tensor.layout == l || layouts_coincide(&e->tensor.shape))
        return NULL;
    if (!pl->edges[e->id].reordered)
        TRY(add_copy(pl, e, *result, l, &pl->edges[e->id].reordered));
    *result = pl->edges[e->id].reordered;
    return NULL;
}

static tarn_status *connect_inputs(planner *pl, const node *n, planned_step *s) {
    for (int i = 0; i < n->inputs; i++) {
        if (!n->in[i] || input_in(i, n->op->shape_only_inputs))
            continue;
        placed *source;
        TRY(find_in_layout(pl, n->in[i], s->step.call.in[i].layout, &source));
        s->buffers[i] = source->buffer;
    }
    return NULL;
}

static tarn_status *connect_gpu_input(planner *pl, const edge *e, tensor *t, buffer **b) {
    placed *source;
    TRY(find_original(pl, e, &source));
    if (!source->buffer) {
        *t = source->tensor;
        return tensor_count(t)
                   ? lane_upload_constant(pl->plan->lane, pl->env->weights, &pl->plan->memory, t)
                   : NULL;
    }
    if (!on_gpu(source)) {
        TRY(find_in_layout(pl, e, LAYOUT_PLAIN, &source));
        TRY(cross(pl, e, &source));
    }
    *b = source->buffer;
    return NULL;
}

static tarn_status *use_gpu(planner *pl, const node *n, const step *prepared, planned_step *s) {
    s->step = *prepared;
    s->family = "cuda";
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && cuda_reads_input(n->op, i))
            TRY(connect_gpu_input(pl, n->in[i], &s->step.call.in[i], &s->buffers[i]));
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

/* Another shape for data that is on the GPU, or NULL. */
static const placed *reshaped_on_gpu(const planner *pl, const node *n) {
    const placed *source = node_has_engine(n, "reshape") ? pl->edges[n->in[0]->id].original : NULL;
    return source && on_gpu(source) ? source : NULL;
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
    const placed *viewed = reshaped_on_gpu(pl, n);
    if (viewed)
        return place(pl, &c->out[0], viewed->buffer, &pl->edges[n->out[0]->id].original);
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
    TRY(find_in_layout(pl, e, LAYOUT_PLAIN, &result));
    if (!result->buffer || result->buffer->kind != BUFFER_ARENA)
        TRY(add_copy(pl, e, result, LAYOUT_PLAIN, &result));
    if (result->buffer)
        *result->buffer = (buffer){BUFFER_OUTPUT, .index = index};
    return NULL;
}

static tarn_status *plan_inputs(planner *pl, const graph *g) {
    for (size_t i = 0; i < g->inputs.count; i++) {
        const edge *e = g->inputs.items[i];
        buffer *b;
        TRY(new_buffer(pl, edge_is_constant(e) ? 0 : tensor_bytes(&e->tensor), false, &b));
        if (b)
            *b = (buffer){BUFFER_INPUT, .index = i};
        TRY(place(pl, &e->tensor, b, &pl->edges[e->id].original));
    }
    return NULL;
}

static tarn_status *plan_nodes(planner *pl, graph *g, const list *sections) {
    assignment *assigned = NULL, cpu = {.reason = pl->env->device->off_gpu};
    if (pl->plan->lane)
        TRY(assign_devices(pl->env->device, pl->plan->lane, g, &pl->scratch, &assigned));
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
    return arena_lay_out(p);
}

tarn_status *plan_create(const environment *env, cuda_lane *lane, const blueprint *b,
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
           team_equal(p->team, team_current());
}

void plan_free(plan *p) {
    if (p)
        region_free(&p->memory);
    memory_free(p);
}
