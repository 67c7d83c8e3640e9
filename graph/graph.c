#include "graph/graph.h"

#include <string.h>

bool node_is_of(const node *n, const char *domain, const char *op_name) {
    return n && n->op && !strcmp(n->op->name, op_name) && !strcmp(op_domain(n->op), domain);
}

bool node_has_engine(const node *n, const char *engine) {
    return n && n->op && op_has_engine(n->op, engine);
}

edge *node_bias(const node *n) {
    int index = n->fused.bias ? n->fused.bias : n->op->bias_input;
    return index ? n->in[index] : NULL;
}

edge *node_residual(const node *n) {
    return n->fused.residual ? n->in[n->fused.residual] : NULL;
}

int node_updated_input(const node *n, int output) {
    int input = output < (int)sizeof n->op->updates ? n->op->updates[output] - 1 : -1;
    return input >= 0 && input < n->inputs && n->in[input] && n->out[output] ? input : -1;
}

bool node_has_one_operand(const node *n) {
    for (int i = 1; i < n->inputs; i++) {
        if (n->in[i] && edge_varies(n->in[i]) != (i == n->fused.residual))
            return false;
    }
    return edge_varies(n->in[0]);
}

bool samples_of_one_operand(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    return node_has_one_operand(n);
}

tarn_status *node_add_input(graph *g, node *n, edge *e, int *index) {
    edge **in;
    NEW(g->memory, in, (size_t)n->inputs + 1);
    memcpy(in, n->in, (size_t)n->inputs * sizeof(edge *));
    *index = n->inputs++;
    in[*index] = e;
    n->in = in;
    return NULL;
}

tarn_status *graph_add_edge(graph *g, const char *name, edge **result) {
    NEW(g->memory, *result, 1);
    (*result)->name = name;
    (*result)->id = g->edge_count++;
    return NULL;
}

tarn_status *graph_add_node(graph *g, const char *name, const op_def *op, int inputs, int outputs,
                            node **result) {
    node *n;
    NEW(g->memory, n, 1);
    *n = (node){.name = name, .label = op->name, .op = op, .inputs = inputs, .outputs = outputs};
    n->position = g->nodes.count;
    NEW(g->memory, n->in, (size_t)inputs);
    NEW(g->memory, n->out, (size_t)outputs);
    n->params = region_alloc(g->memory, 1, op->params_size);
    if (!n->params)
        return out_of_memory();
    *result = n;
    return list_append(g->memory, &g->nodes, n);
}

void graph_drop_constant(graph *g, edge *e) {
    if (e && !--e->uses)
        constants_let_go(g->constants, &e->tensor);
}

/* Depth first with its own stack, as a chain may be longer than the call stack is deep. */
static tarn_status *sort(graph *g, region *scratch) {
    enum { UNSEEN, OPEN, PLACED };
    struct visit {
        int state;
        int next_input;
    } * visits;
    node **original, **stack;
    size_t count = g->nodes.count, placed = 0;
    NEW(scratch, visits, count);
    NEW(scratch, original, count);
    NEW(scratch, stack, count);
    for (size_t i = 0; i < count; i++) {
        original[i] = graph_node(g, i);
        original[i]->position = i;
    }
    for (size_t root = 0; root < count; root++) {
        size_t depth = 0;
        if (visits[root].state == UNSEEN)
            stack[depth++] = original[root];
        while (depth) {
            node *n = stack[depth - 1];
            struct visit *visit = &visits[n->position];
            visit->state = OPEN;
            if (visit->next_input == n->inputs) {
                visit->state = PLACED;
                g->nodes.items[placed++] = stack[--depth];
                continue;
            }
            const edge *e = n->in[visit->next_input++];
            int state = e && e->producer ? visits[e->producer->position].state : PLACED;
            if (state == OPEN)
                return node_error(
                    n, fail(TARN_INVALID_MODEL, "the graph has a cycle through \"%s\"", e->name));
            if (state == UNSEEN)
                stack[depth++] = e->producer;
        }
    }
    return NULL;
}

tarn_status *graph_sort(graph *g) {
    region scratch = {0};
    tarn_status *status = sort(g, &scratch);
    region_free(&scratch);
    return status;
}

static edge *resolve(edge *e) {
    if (!e)
        return NULL;
    edge *last = e;
    while (last->replacement)
        last = last->replacement;
    if (e->replacement)
        e->replacement = last;
    last->uses = 0;
    last->last_reader = NULL;
    return last;
}

static bool keep_if_used(node *n) {
    bool used = false;
    for (int i = 0; i < n->outputs; i++)
        used |= n->op && n->out[i] && n->out[i]->uses;
    for (int i = 0; used && i < n->inputs; i++) {
        if (!n->in[i])
            continue;
        n->in[i]->uses++;
        if (!n->in[i]->last_reader)
            n->in[i]->last_reader = n;
    }
    return used;
}

void graph_tidy(graph *g) {
    for (size_t i = 0; i < g->inputs.count; i++)
        resolve(g->inputs.items[i]);
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        for (int k = 0; k < n->inputs; k++)
            n->in[k] = resolve(n->in[k]);
        for (int k = 0; k < n->outputs; k++)
            resolve(n->out[k]);
    }
    for (size_t i = 0; i < g->outputs.count; i++)
        g->outputs.items[i] = resolve(g->outputs.items[i]);
    for (size_t i = 0; i < g->outputs.count; i++)
        ((edge *)g->outputs.items[i])->uses++;
    for (size_t i = g->nodes.count; i-- > 0;) {
        if (!keep_if_used(graph_node(g, i)))
            graph_node(g, i)->op = NULL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        n->position = kept;
        if (n->op)
            g->nodes.items[kept++] = n;
    }
    g->nodes.count = kept;
}

tarn_status *node_error(const node *n, tarn_status *status) {
    return status ? status_prefix(status, "node \"%s\" (%s)", n->name, n->label) : NULL;
}

tarn_status *node_call(const node *n, region *r, call *c) {
    *c = (call){.op = n->op,
                .params = n->params,
                .inputs = n->inputs,
                .outputs = n->outputs,
                .fused = n->fused};
    NEW(r, c->in, (size_t)(n->inputs + n->outputs));
    c->out = c->in + n->inputs;
    for (int i = 0; i < n->inputs + n->outputs; i++) {
        const edge *e = i < n->inputs ? n->in[i] : n->out[i - n->inputs];
        if (e)
            c->in[i] = e->tensor;
    }
    return NULL;
}

tarn_status *node_infer(const node *n, region *r, call *c) {
    c->params = region_alloc(r, 1, n->op->params_size);
    if (!c->params)
        return out_of_memory();
    memcpy(c->params, n->attributes ? n->attributes : n->params, n->op->params_size);
    if (c->inputs) {
        if (n->op->types)
            TRY(expect_type(&c->in[0], "the input", n->op->types));
        for (int i = 0; i < c->outputs; i++)
            c->out[i] = (tensor){.type = c->in[0].type, .shape = c->in[0].shape};
    }
    TRY(n->op->infer(c));
    for (int i = 0; i < c->outputs; i++) {
        if (!n->out[i])
            c->out[i] = (tensor){0};
        TRY(shape_check(&c->out[i].shape));
    }
    return NULL;
}
