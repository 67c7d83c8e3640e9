#include "runtime/program.h"

#include "graph/passes/passes.h"

/* Segments are numbered from 1 here, so that 0 can mean "none", or "before the first". */
typedef struct edge_facts {
    size_t defined_in;
    size_t last_read_in;
    size_t decides_shapes_in;
    int data_reads;
    bool from_shapes; /* computed from constants and shapes alone */
    bool returned;
} edge_facts;

typedef struct builder {
    const environment *env;
    graph *graph;
    program *program;
    program_totals *totals;
    edge_facts *facts;
} builder;

static bool known_ahead(const builder *b, const edge *e) {
    return !e || edge_is_constant(e) || b->facts[e->id].from_shapes;
}

/* Whether the node's shapes depend on data that the open segment has yet to compute. */
static bool waits_for_data(const builder *b, const node *n) {
    for (int i = 0; i < n->inputs; i++) {
        if (input_in(i, n->op->value_inputs) && !known_ahead(b, n->in[i]) &&
            b->facts[n->in[i]->id].defined_in == b->program->segments.count)
            return true;
    }
    return false;
}

static tarn_status *place_node(builder *b, const node *n, segment **open) {
    list *segments = &b->program->segments;
    bool dynamic = n->op->flags & OP_DYNAMIC;
    if (!*open || dynamic || b->env->node_by_node || waits_for_data(b, n)) {
        NEW(b->graph->memory, *open, 1);
        **open = (segment){b->program, b->totals->segments++, n->position};
        TRY(list_append(b->graph->memory, segments, *open));
    }
    (*open)->end_node = n->position + 1;
    bool from_shapes = !(n->op->flags & (OP_DYNAMIC | OP_RANDOM));
    for (int i = 0; i < n->inputs; i++) {
        const edge *e = n->in[i];
        from_shapes &= known_ahead(b, e) || input_in(i, n->op->shape_only_inputs);
        if (!e || edge_is_constant(e))
            continue;
        edge_facts *f = &b->facts[e->id];
        if (f->defined_in != segments->count && f->last_read_in != segments->count)
            TRY(list_append(b->graph->memory, &(*open)->inputs, n->in[i]));
        f->last_read_in = segments->count;
        f->data_reads += !input_in(i, n->op->shape_only_inputs);
    }
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i])
            b->facts[n->out[i]->id] = (edge_facts){segments->count, .from_shapes = from_shapes};
    }
    if (dynamic)
        *open = NULL;
    return NULL;
}

static bool is_fixed_tensor(const tarn_port *port) {
    for (int a = 0; a < port->rank; a++) {
        if (port->dims[a] < 0)
            return false;
    }
    return port->kind == TARN_TENSOR && port->type != TARN_UNDEFINED && port->rank >= 0;
}

static tarn_status *find_keys(builder *b, segment *s, size_t number) {
    for (size_t position = s->end_node; position-- > s->first_node;) {
        const node *n = graph_node(b->graph, position);
        bool decides = false;
        for (int i = 0; i < n->outputs; i++)
            decides |= n->out[i] && b->facts[n->out[i]->id].decides_shapes_in == number;
        b->program->decides_shapes[position] = decides;
        for (int i = 0; i < n->inputs; i++) {
            if (n->in[i] && (input_in(i, n->op->value_inputs) ||
                             (decides && !input_in(i, n->op->shape_only_inputs))))
                b->facts[n->in[i]->id].decides_shapes_in = number;
        }
    }
    NEW(b->graph->memory, s->keyed, s->inputs.count);
    /* Only the model's own inputs are held to their declared shapes. */
    s->has_fixed_sizes = !b->program->id;
    for (size_t i = 0; i < s->inputs.count; i++) {
        const edge *e = s->inputs.items[i];
        s->keyed[i] = b->facts[e->id].decides_shapes_in == number;
        s->has_fixed_sizes =
            s->has_fixed_sizes && !s->keyed[i] && !e->producer && is_fixed_tensor(e->declared);
    }
    return NULL;
}

static tarn_status *find_borders(builder *b, segment *s, size_t number) {
    for (size_t position = s->first_node; position < s->end_node; position++) {
        const node *n = graph_node(b->graph, position);
        for (int i = 0; i < n->outputs; i++) {
            if (!n->out[i])
                continue;
            const edge_facts *f = &b->facts[n->out[i]->id];
            if (f->returned || f->last_read_in > number)
                TRY(list_append(b->graph->memory, &s->outputs, n->out[i]));
        }
    }
    for (size_t i = 0; i < s->inputs.count; i++) {
        const edge_facts *f = &b->facts[((edge *)s->inputs.items[i])->id];
        if (!f->returned && f->last_read_in == number)
            TRY(list_append(b->graph->memory, &s->released, s->inputs.items[i]));
    }
    return NULL;
}

static tarn_status *wrap_if_constant(builder *b, const edge *e) {
    if (!edge_is_constant(e) || b->program->constants[e->id])
        return NULL;
    tensor aligned = e->tensor;
    TRY(weights_align(b->env->weights, b->graph->memory, &aligned));
    TRY(value_borrow(&aligned, &b->program->constants[e->id]));
    return value_free_with(b->graph->memory, b->program->constants[e->id]);
}

static tarn_status *prepare_dynamic(builder *b, segment *s, const node *n) {
    TRY(select_evaluator(b->env, n->op, &s->evaluator, &s->family));
    if (device_is_gpu(b->env->device))
        TRY(device_fall_back(b->env->device, n, device_dynamic_reason(b->env->device)));
    for (int i = 0; i < n->inputs; i++)
        TRY(wrap_if_constant(b, n->in[i]));
    NEW(b->graph->memory, s->subprograms, n->subgraphs.count);
    for (size_t i = 0; i < n->subgraphs.count; i++)
        TRY(program_build(b->env, n->subgraphs.items[i], b->totals, &s->subprograms[i]));
    return NULL;
}

static const edge *find_updated(const builder *b, const edge *output) {
    const node *n = output->producer;
    const edge_facts *made = &b->facts[output->id];
    for (int k = 0; n && k < n->outputs && made->last_read_in <= made->defined_in; k++) {
        int index = n->out[k] == output ? node_updated_input(n, k) : -1;
        if (index >= 0 && b->facts[n->in[index]->id].data_reads == 1 &&
            !b->facts[n->in[index]->id].returned)
            return n->in[index];
    }
    return NULL;
}

static tarn_status *cut(builder *b, region *scratch) {
    graph *g = b->graph;
    NEW(scratch, b->facts, (size_t)g->edge_count);
    NEW(g->memory, b->program->decides_shapes, g->nodes.count);
    NEW(g->memory, b->program->constants, (size_t)g->edge_count);
    segment *open = NULL;
    for (size_t i = 0; i < g->nodes.count; i++)
        TRY(place_node(b, graph_node(g, i), &open));
    for (size_t i = 0; i < g->outputs.count; i++) {
        const edge *e = g->outputs.items[i];
        b->facts[e->id].returned = true;
        TRY(wrap_if_constant(b, e));
    }
    NEW(g->memory, b->program->updated, g->outputs.count);
    for (size_t i = 0; i < g->outputs.count; i++)
        b->program->updated[i] = find_updated(b, g->outputs.items[i]);
    for (size_t i = 0; i < b->program->segments.count; i++) {
        segment *s = b->program->segments.items[i];
        const node *first = graph_node(g, s->first_node);
        TRY(find_borders(b, s, i + 1));
        for (int k = 0; b->env->node_by_node && k < first->inputs; k++)
            TRY(wrap_if_constant(b, first->in[k]));
        TRY(first->op->flags & OP_DYNAMIC ? node_error(first, prepare_dynamic(b, s, first))
                                          : find_keys(b, s, i + 1));
    }
    return NULL;
}

tarn_status *program_build(const environment *env, graph *g, program_totals *totals,
                           program **result) {
    graph_tidy(g);
    TRY(remove_identities(g));
    if (!env->node_by_node) {
        TRY(fold_constants(env, g, &totals->folding_budget));
        TRY(fold_channel_scales(g));
    }
    NEW(g->memory, *result, 1);
    **result = (program){totals->programs++, g};
    region scratch = {0};
    tarn_status *status = cut(&(builder){env, g, *result, totals}, &scratch);
    region_free(&scratch);
    return status;
}
