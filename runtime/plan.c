/* From a specialised graph to steps: kernels, reorders, and the buffer behind each tensor. */
#include "runtime/plan.h"

#include "backends/cpu/copy.h"
#include "graph/passes/passes.h"

/* An edge's data in one layout. */
typedef struct placed {
    tensor tensor;
    buffer *buffer; /* NULL for a constant or an empty tensor */
} placed;

typedef struct placements {
    placed *original;
    placed *reordered; /* in the other layout, once something has needed it */
} placements;

typedef struct planner {
    const environment *env;
    plan *plan;
    region scratch;
    placements *edges; /* by id */
} planner;

static _Alignas(MEMORY_ALIGNMENT) char no_elements[1];

static tarn_status *place(planner *pl, const tensor *t, buffer *b, placed **result) {
    NEW(&pl->scratch, *result, 1);
    **result = (placed){*t, b};
    if (!tensor_count(t))
        (*result)->tensor.data = no_elements;
    return NULL;
}

static tarn_status *new_buffer(planner *pl, size_t bytes, buffer **b) {
    *b = NULL;
    if (bytes) {
        NEW(&pl->plan->memory, *b, 1);
        (*b)->bytes = bytes;
    }
    return NULL;
}

static tarn_status *new_step(planner *pl, const node *n, int tensors, planned_step **s) {
    NEW(&pl->plan->memory, *s, 1);
    NEW(&pl->plan->memory, (*s)->buffers, (size_t)tensors);
    (*s)->node = n;
    return NULL;
}

static tarn_status *run_copy(step *s) {
    copy_tensor(&s->call.out[0], &s->call.in[0]);
    return NULL;
}

static tarn_status *add_copy(planner *pl, const edge *e, const placed *from, layout l,
                             placed **to) {
    node *name;
    NEW(&pl->plan->memory, name, 1);
    *name = (node){.name = e->name, .label = from->tensor.layout == l ? "Copy" : "Reorder"};
    planned_step *s;
    tensor *pair;
    TRY(new_step(pl, name, 2, &s));
    NEW(&pl->plan->memory, pair, 2);
    pair[0] = pair[1] = from->tensor;
    pair[1].layout = l;
    pair[1].constancy = VARIABLE;
    TRY(weights_align(pl->env->weights, &pl->plan->memory, &pair[0]));
    s->step = (step){.call = {.in = pair, .out = pair + 1, .inputs = 1, .outputs = 1},
                     .run = run_copy,
                     .detail = "copy"};
    s->family = "native";
    s->buffers[0] = from->buffer;
    TRY(new_buffer(pl, tensor_bytes(pair), &s->buffers[1]));
    TRY(list_append(&pl->plan->memory, &pl->plan->steps, s));
    return place(pl, &pair[1], s->buffers[1], to);
}

static tarn_status *find_original(planner *pl, const edge *e, placed **result) {
    if (!pl->edges[e->id].original)
        TRY(place(pl, &e->tensor, NULL, &pl->edges[e->id].original));
    *result = pl->edges[e->id].original;
    return NULL;
}

static tarn_status *find_in_layout(planner *pl, const edge *e, layout l, placed **result) {
    TRY(find_original(pl, e, result));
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
            TRY(new_buffer(pl, tensor_bytes(&c->out[i]), b));
        }
        TRY(place(pl, &c->out[i], *b, result));
        c->out[i] = (*result)->tensor;
    }
    return NULL;
}

static tarn_status *plan_node(planner *pl, const node *n) {
    planned_step *s;
    TRY(new_step(pl, n, n->inputs + n->outputs, &s));
    call *c = &s->step.call;
    TRY(node_call(n, &pl->plan->memory, c));
    bool empty = true;
    for (int i = 0; i < n->outputs; i++)
        empty &= !n->out[i] || !tensor_count(&c->out[i]);
    if (empty)
        return place_outputs(pl, n, s);
    for (int i = 0; i < n->inputs; i++) {
        placed *source;
        if (n->in[i]) {
            TRY(find_original(pl, n->in[i], &source));
            c->in[i] = source->tensor;
        }
    }
    TRY(select_kernel(pl->env, &pl->plan->memory, &s->step, &s->family));
    TRY(connect_inputs(pl, n, s));
    TRY(place_outputs(pl, n, s));
    TRY(new_buffer(pl, s->step.scratch_bytes, &s->scratch));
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
        *result->buffer = (buffer){BUFFER_OUTPUT, index};
    return NULL;
}

static tarn_status *plan_inputs(planner *pl, const graph *g) {
    for (size_t i = 0; i < g->inputs.count; i++) {
        const edge *e = g->inputs.items[i];
        buffer *b;
        TRY(new_buffer(pl, edge_is_constant(e) ? 0 : tensor_bytes(&e->tensor), &b));
        if (b)
            *b = (buffer){BUFFER_INPUT, i};
        TRY(place(pl, &e->tensor, b, &pl->edges[e->id].original));
    }
    return NULL;
}

static tarn_status *remember_inputs(plan *p, const segment *s, const tensor *const *inputs) {
    NEW(&p->memory, p->inputs, s->inputs.count);
    for (size_t i = 0; i < s->inputs.count; i++) {
        p->inputs[i] = (tensor){.type = inputs[i]->type, .shape = inputs[i]->shape};
        if (!s->keyed[i])
            continue;
        tarn_value *copy;
        TRY(value_copy_tensor(inputs[i], &copy));
        TRY(value_free_with(&p->memory, copy));
        p->inputs[i].data = copy->tensor.data;
        p->inputs[i].constancy = PLAN_CONSTANT;
    }
    return NULL;
}

static tarn_status *build(planner *pl, const segment *s, const tensor *const *inputs) {
    plan *p = pl->plan;
    graph g = {.memory = &p->memory};
    TRY(remember_inputs(p, s, inputs));
    TRY(specialise(pl->env, s, p->inputs, &g));
    TRY(optimise_plan(&g));
    NEW(&pl->scratch, pl->edges, (size_t)g.edge_count);
    NEW(&p->memory, p->outputs, g.outputs.count);
    TRY(plan_inputs(pl, &g));
    for (size_t i = 0; i < g.nodes.count; i++)
        TRY(node_error(graph_node(&g, i), plan_node(pl, graph_node(&g, i))));
    for (size_t i = 0; i < g.outputs.count; i++)
        TRY(plan_output(pl, g.outputs.items[i], i));
    return arena_lay_out(p);
}

tarn_status *plan_create(const environment *env, const segment *s, const tensor *const *inputs,
                         plan **result) {
    plan *p = memory_alloc(sizeof *p);
    if (!p)
        return out_of_memory();
    *p = (plan){0};
    planner pl = {env, p};
    tarn_status *status = build(&pl, s, inputs);
    region_free(&pl.scratch);
    if (status)
        plan_free(p);
    else
        *result = p;
    return status;
}

bool plan_fits(const plan *p, const segment *s, const tensor *const *inputs) {
    for (size_t i = 0; i < s->inputs.count; i++) {
        const tensor *a = &p->inputs[i], *b = inputs[i];
        if (a->type != b->type || !shape_equal(&a->shape, &b->shape) ||
            (s->keyed[i] && memcmp(a->data, b->data, tensor_bytes(a)) != 0))
            return false;
    }
    return true;
}

void plan_free(plan *p) {
    if (p)
        region_free(&p->memory);
    memory_free(p);
}
