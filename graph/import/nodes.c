/* NodeProto to node. */
#include "graph/import/importer.h"

typedef struct operator_entry {
    tarn_operator_use *use;
    const op_def *op;
    int opset;
} operator_entry;

static bool is_constant_node(const Onnx__NodeProto *proto) {
    return !*import_domain(proto->domain) && !strcmp(or_empty(proto->op_type), "Constant");
}

static tarn_status *add_operator(importer *im, const Onnx__NodeProto *proto, operator_entry *e) {
    NEW(&im->model->memory, e->use, 1);
    TRY(import_text(im, import_domain(proto->domain), &e->use->domain));
    TRY(import_text(im, proto->op_type, &e->use->name));
    e->use->supported = true;
    e->opset = -1;
    return list_append(&im->model->memory, &im->uses, e->use);
}

/* A function's body may import other opsets than the model does. */
static tarn_status *choose_version(const scope *s, const Onnx__NodeProto *proto,
                                   operator_entry *e) {
    const tarn_opset *opset = s->call ? map_get_name(s->call->opsets, e->use->domain) : NULL;
    if (!opset)
        opset = map_get_name(&s->importer->opsets, e->use->domain);
    REQUIRE(opset, "the model imports no opset for domain \"%s\"", e->use->domain);
    int version = (int)clamp_i64(opset->version, 0, INT32_MAX);
    if (version != e->opset) {
        e->opset = version;
        e->op = op_find(e->use->domain, e->use->name, version);
        e->use->supported &= e->op || is_constant_node(proto);
    }
    return NULL;
}

/* Finds the node's operator, and counts the use. */
static tarn_status *look_up(const scope *s, const Onnx__NodeProto *proto, operator_entry **e) {
    importer *im = s->importer;
    REQUIRE(*or_empty(proto->op_type), "it has no operator type");
    const char *key =
        region_printf(&im->scratch, "%s\n%s", import_domain(proto->domain), proto->op_type);
    if (!key)
        return out_of_memory();
    *e = map_get_name(&im->operators, key);
    if (!*e) {
        NEW(&im->scratch, *e, 1);
        TRY(add_operator(im, proto, *e));
        TRY(map_put_name(&im->scratch, &im->operators, key, *e));
    }
    (*e)->use->count++;
    return choose_version(s, proto, *e);
}

static tarn_status *import_constant(scope *s, const Onnx__NodeProto *proto) {
    REQUIRE(proto->n_attribute == 1 && !proto->n_input && proto->n_output == 1,
            "expected one value attribute, no input and one output");
    const char *name = or_empty(proto->attribute[0]->name);
    REQUIRE(!strncmp(name, "value", 5) || !strcmp(name, "sparse_value"),
            "attribute \"%s\" is unknown", name);
    edge *e;
    TRY(scope_find(s, proto->output[0], &e));
    return status_prefix(attribute_as_tensor(s->importer, proto->attribute[0], &e->tensor),
                         "attribute %s", name);
}

/* An unsupported node is not added, but the operators in its subgraphs are still counted. */
static tarn_status *survey_subgraphs(scope *s, const Onnx__NodeProto *proto) {
    for (size_t i = 0; i < proto->n_attribute; i++) {
        graph *ignored;
        if (proto->attribute[i]->g)
            TRY(import_subgraph(s, proto->attribute[i]->g, &(list){0}, &ignored));
    }
    return NULL;
}

/* Trailing empty names stand for nothing, as do the inputs that a function's call leaves out. */
static tarn_status *count_named(scope *s, char *const *names, size_t count, int *named) {
    for (*named = (int)count; *named; --*named) {
        edge *e = NULL;
        if (*names[*named - 1])
            TRY(scope_find(s, names[*named - 1], &e));
        if (e)
            break;
    }
    return NULL;
}

static tarn_status *connect_edges(scope *s, char *const *names, int count, edge **edges) {
    for (int i = 0; i < count; i++) {
        if (*names[i])
            TRY(scope_find(s, names[i], &edges[i]));
    }
    return NULL;
}

static tarn_status *check_required(const node *n) {
    const op_def *op = n->op;
    bool all = op->max_inputs == VARIADIC && !(op->flags & OP_DYNAMIC);
    for (int i = 0; i < op->min_inputs || (all && i < n->inputs); i++)
        REQUIRE(i < n->inputs && n->in[i], "input %d is required, but missing", i);
    REQUIRE((op->flags & OP_OPTIONAL_OUTPUTS) || (n->outputs && n->out[0]),
            "output 0 is required, but missing");
    return NULL;
}

static tarn_status *append_captures(region *r, node *n, const list *captured) {
    if (!captured->count)
        return NULL;
    edge **in;
    NEW(r, in, (size_t)n->inputs + captured->count);
    for (int i = 0; i < n->inputs; i++)
        in[i] = n->in[i];
    for (size_t i = 0; i < captured->count; i++)
        in[n->inputs++] = captured->items[i];
    n->in = in;
    n->captures = (int)captured->count;
    return NULL;
}

static tarn_status *add_node(scope *s, const Onnx__NodeProto *proto, const char *name) {
    importer *im = s->importer;
    TRY(count_node(&im->node_count));
    bool inlined;
    if (s->call)
        TRY(resolve_references(s, proto, &proto));
    TRY(inline_function(s, proto, name, &inlined));
    if (inlined)
        return NULL;
    operator_entry *e;
    TRY(look_up(s, proto, &e));
    if (is_constant_node(proto))
        return import_constant(s, proto);
    if (!e->op)
        return survey_subgraphs(s, proto);

    int inputs, outputs;
    TRY(count_named(s, proto->input, proto->n_input, &inputs));
    TRY(count_named(s, proto->output, proto->n_output, &outputs));
    int in_slots = e->op->max_inputs == VARIADIC ? inputs : e->op->max_inputs;
    int out_slots = e->op->max_outputs == VARIADIC ? (int)proto->n_output
                    : e->op->max_outputs           ? e->op->max_outputs
                                                   : 1;
    REQUIRE(inputs <= in_slots, "it has %d inputs; at most %d are allowed", inputs, in_slots);
    REQUIRE(outputs <= out_slots, "it has %d outputs; at most %d are allowed", outputs, out_slots);

    parser p = {.scope = s, .proto = proto, .opset = e->opset};
    name = s->call ? region_printf(s->graph->memory, "%s/%s", s->call->name, name)
                   : region_text(s->graph->memory, name, strlen(name));
    if (!name)
        return out_of_memory();
    TRY(graph_add_node(s->graph, name, e->op, in_slots, out_slots, &p.node));
    TRY(connect_edges(s, proto->input, inputs, p.node->in));
    TRY(connect_edges(s, proto->output, outputs, p.node->out));
    for (int i = 0; i < outputs; i++) {
        if (p.node->out[i])
            p.node->out[i]->producer = p.node;
    }
    TRY(parse_attributes(&p));
    TRY(check_required(p.node));
    return append_captures(s->graph->memory, p.node, &p.captured);
}

static tarn_status *import_node(scope *s, const Onnx__NodeProto *proto) {
    const char *name = or_empty(proto->name);
    if (!*name && proto->n_output)
        name = proto->output[0];
    return status_prefix(add_node(s, proto, name), "node \"%s\" (%s)", name,
                         or_empty(proto->op_type));
}

tarn_status *import_nodes(scope *s, Onnx__NodeProto *const *nodes, size_t count) {
    /* Constants go first, so that every subgraph captures them as constants. */
    for (int constants = 1; constants >= 0; constants--) {
        for (size_t i = 0; i < count; i++) {
            if (is_constant_node(nodes[i]) == constants)
                TRY(import_node(s, nodes[i]));
        }
    }
    return NULL;
}
