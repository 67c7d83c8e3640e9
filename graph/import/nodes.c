/* NodeProto to node. */
#include "graph/import/importer.h"

typedef struct operator_entry {
    tarn_operator_use *use;
    const op_def *op;
    int64_t imported; /* the version that the rest was chosen for; 0 for none */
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
    e->imported = -1;
    return list_append(&im->model->memory, &im->uses, e->use);
}

/* Exporters forget imports, and use operators before the opset that brought them. Either way the
 * operator's first version is meant. */
static tarn_status *fall_back_to_first(importer *im, operator_entry *e) {
    const op_def *first = op_find_first(e->use->domain, e->use->name);
    if (!first || e->imported >= first->since)
        return NULL;
    e->op = first;
    e->opset = first->since;
    return import_warn(
        im, e->imported
                ? region_printf(&im->scratch,
                                "%s is not in opset %" PRId64 "; it is read as in opset %d",
                                first->name, e->imported, e->opset)
                : region_printf(&im->scratch,
                                "the model imports no opset for %s; it is read as in opset %d",
                                first->name, e->opset));
}

/* A function's body may import other opsets than the model does. */
static tarn_status *choose_version(const scope *s, const Onnx__NodeProto *proto,
                                   operator_entry *e) {
    importer *im = s->importer;
    const char *domain = e->use->domain;
    const tarn_opset *opset = s->call ? map_get_name(s->call->opsets, domain) : NULL;
    if (!opset)
        opset = map_get_name(&im->opsets, domain);
    /* Nearly every operator of the default domain has had several meanings. */
    REQUIRE(*domain || (opset && opset->version > 0),
            "the model imports no opset for the default domain");
    int64_t version = opset ? max_i64(opset->version, 0) : 0;
    if (version == e->imported)
        return NULL;
    e->imported = version;
    int newest = newest_opset(domain);
    bool refused = newest && version > newest && !im->tensors.source->allow_newer_opset;
    if (refused)
        im->model->too_new = (tarn_opset){domain, version};
    e->opset = (int)min_i64(version, newest);
    e->op = refused ? NULL : op_find(domain, e->use->name, e->opset);
    if (!e->op)
        TRY(fall_back_to_first(im, e));
    e->use->supported &= e->op || is_constant_node(proto);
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
    const Onnx__AttributeProto *a = proto->attribute[0];
    return status_prefix(a->t ? read_weight(&s->importer->tensors, a->t, &e->tensor)
                              : attribute_as_tensor(s->importer, a, &e->tensor),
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

tarn_status *begin_node(parser *p, const op_def *op, const char *name, int inputs, int outputs) {
    int in_slots = op->max_inputs == VARIADIC ? inputs : op->max_inputs;
    int out_slots = op->max_outputs == VARIADIC ? outputs : op->max_outputs ? op->max_outputs : 1;
    REQUIRE(inputs <= in_slots, "it has %d inputs; at most %d are allowed", inputs, in_slots);
    REQUIRE(outputs <= out_slots, "it has %d outputs; at most %d are allowed", outputs, out_slots);
    return graph_add_node(p->scope->graph, name, op, in_slots, out_slots, &p->node);
}

/* The node's outputs now come from those that replaced it. */
static tarn_status *retire(node *n) {
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i] && n->out[i]->producer == n)
            return fail(TARN_UNSUPPORTED, "output %d is not supported", i);
    }
    *n = (node){.name = n->name, .label = n->label};
    return NULL;
}

tarn_status *finish_node(parser *p) {
    node *n = p->node;
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i])
            n->out[i]->producer = n;
    }
    /* For the others, an attribute may yet become an input. */
    if (op_always_expands(n->op))
        TRY(check_required(n));
    TRY(parse_attributes(p));
    TRY(check_required(n));
    if (p->expanded || op_always_expands(n->op))
        return retire(n);
    return append_captures(p->scope->graph->memory, n, &p->captured);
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
    parser p = {.scope = s, .proto = proto, .opset = e->opset};
    name = s->call ? region_printf(s->graph->memory, "%s/%s", s->call->name, name)
                   : region_text(s->graph->memory, name, strlen(name));
    if (!name)
        return out_of_memory();
    TRY(begin_node(&p, e->op, name, inputs,
                   e->op->max_outputs == VARIADIC ? (int)proto->n_output : outputs));
    TRY(connect_edges(s, proto->input, inputs, p.node->in));
    TRY(connect_edges(s, proto->output, outputs, p.node->out));
    return finish_node(&p);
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
