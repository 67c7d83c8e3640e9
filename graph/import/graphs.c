/* GraphProto to graph: names, initializers and captures. */
#include "base/stack.h"
#include "graph/import/importer.h"

/* Stands for NULL in a scope's map. */
static const edge left_out;

static tarn_status *add_name(scope *s, const char *name, const edge *e) {
    REQUIRE(*or_empty(name), "an input or initializer has no name");
    REQUIRE(!map_get_name(&s->edges, name), "\"%s\" is defined twice", name);
    return map_put_name(&s->importer->scratch, &s->edges, name, (void *)e);
}

tarn_status *scope_bind(scope *s, const char *name, edge *e) {
    return add_name(s, name, e ? e : &left_out);
}

static tarn_status *define(scope *s, const char *name, edge **e) {
    TRY(import_text(s->importer, name, &name));
    TRY(graph_add_edge(s->graph, name, e));
    return add_name(s, name, *e);
}

tarn_status *scope_find(scope *s, const char *name, edge **result) {
    *result = map_get_name(&s->edges, name);
    if (*result) {
        if (*result == &left_out)
            *result = NULL;
        return NULL;
    }
    REQUIRE(s->outer, "\"%s\" is not an input, an initializer or any node's output", name);
    edge *outer;
    TRY(scope_find(s->outer, name, &outer));
    if (!outer)
        return NULL;
    TRY(define(s, name, result));
    if (edge_is_constant(outer)) {
        (*result)->tensor = outer->tensor;
        constants_hold(s->graph->constants, &outer->tensor);
        return NULL;
    }
    s->graph->captures++;
    TRY(list_append(s->graph->memory, &s->graph->inputs, *result));
    return list_append(&s->importer->scratch, s->captured, outer);
}

/* Inputs are defined first, so an input's edge id is its position. */
static tarn_status *add_initializer(scope *s, const char *name, const tensor *t, tensor *defaults) {
    edge *e = map_get_name(&s->edges, name);
    if (e && (size_t)e->id < s->graph->inputs.count) {
        if (defaults)
            defaults[e->id] = *t;
        return NULL;
    }
    TRY(define(s, name, &e));
    e->tensor = *t;
    return NULL;
}

static tarn_status *import_initializers(scope *s, const Onnx__GraphProto *proto, tensor *defaults) {
    tensor_reader *reader = &s->importer->tensors;
    tensor t;
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const char *name = or_empty(proto->initializer[i]->name);
        TRY(status_prefix(read_weight(reader, proto->initializer[i], &t), "initializer \"%s\"",
                          name));
        TRY(add_initializer(s, name, &t, defaults));
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Onnx__SparseTensorProto *sparse = proto->sparse_initializer[i];
        const char *name = sparse->values ? or_empty(sparse->values->name) : "";
        TRY(status_prefix(read_sparse_tensor(reader, sparse, &t), "initializer \"%s\"", name));
        TRY(add_initializer(s, name, &t, defaults));
    }
    return NULL;
}

static tarn_status *declare(scope *s, const Onnx__ValueInfoProto *info, edge *e) {
    tarn_port *port;
    TRY(import_port(s->importer, info, &port));
    e->declared = port;
    return NULL;
}

tarn_status *define_outputs(scope *s, Onnx__NodeProto *const *nodes, size_t count) {
    for (size_t n = 0; n < count; n++) {
        for (size_t i = 0; i < nodes[n]->n_output; i++) {
            edge *e;
            if (*nodes[n]->output[i])
                TRY(define(s, nodes[n]->output[i], &e));
        }
    }
    return NULL;
}

tarn_status *import_graph(scope *s, const Onnx__GraphProto *proto,
                          Onnx__ValueInfoProto *const *inputs, size_t input_count,
                          tensor *defaults) {
    region *memory = &s->importer->model->memory;
    NEW(memory, s->graph, 1);
    s->graph->memory = memory;
    s->graph->constants = &s->importer->tensors.source->constants;
    edge *e;
    for (size_t i = 0; i < input_count; i++) {
        TRY(define(s, inputs[i]->name, &e));
        TRY(declare(s, inputs[i], e));
        TRY(list_append(memory, &s->graph->inputs, e));
    }
    TRY(import_initializers(s, proto, defaults));
    TRY(define_outputs(s, proto->node, proto->n_node));
    TRY(import_nodes(s, proto->node, proto->n_node));
    for (size_t i = 0; i < proto->n_value_info; i++) {
        e = map_get_name(&s->edges, or_empty(proto->value_info[i]->name));
        if (e && e->producer)
            TRY(declare(s, proto->value_info[i], e));
    }
    for (size_t i = 0; i < proto->n_output; i++) {
        TRY(status_prefix(scope_find(s, or_empty(proto->output[i]->name), &e), "graph output"));
        REQUIRE(e, "graph output \"%s\" is an input that the call leaves out",
                proto->output[i]->name);
        if (e->producer)
            TRY(declare(s, proto->output[i], e));
        TRY(list_append(memory, &s->graph->outputs, e));
    }
    return graph_sort(s->graph);
}

tarn_status *import_descend(importer *im) {
    if (im->nesting == MAX_NESTING)
        return fail(TARN_LIMIT_EXCEEDED,
                    "subgraphs and function calls are nested past the limit of %d", MAX_NESTING);
    TRY(stack_require(0));
    im->nesting++;
    return NULL;
}

/* Before IR version 4 every initializer had to be listed as an input too. Nothing can feed those of
 * a subgraph, so they are constants, and the other inputs bind in order. */
static tarn_status *list_fed_inputs(importer *im, const Onnx__GraphProto *proto,
                                    Onnx__ValueInfoProto ***inputs, size_t *count) {
    map initializers = {0};
    for (size_t i = 0; i < proto->n_initializer; i++)
        TRY(map_put_name(&im->scratch, &initializers, or_empty(proto->initializer[i]->name),
                         proto->initializer[i]));
    NEW(&im->scratch, *inputs, proto->n_input);
    *count = 0;
    for (size_t i = 0; i < proto->n_input; i++) {
        if (!map_get_name(&initializers, or_empty(proto->input[i]->name)))
            (*inputs)[(*count)++] = proto->input[i];
    }
    return NULL;
}

tarn_status *import_subgraph(scope *outer, const Onnx__GraphProto *proto, list *captured,
                             graph **result) {
    REQUIRE(proto, "holds no graph");
    scope s = {
        .importer = outer->importer, .outer = outer, .captured = captured, .call = outer->call};
    Onnx__ValueInfoProto **inputs;
    size_t count;
    TRY(list_fed_inputs(s.importer, proto, &inputs, &count));
    TRY(import_descend(s.importer));
    tarn_status *status = import_graph(&s, proto, inputs, count, NULL);
    s.importer->nesting--;
    *result = s.graph;
    return status;
}
