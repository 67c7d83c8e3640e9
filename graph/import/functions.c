/* Model-local functions. Each call is replaced by the body, so nothing later sees a function. */
#include "graph/import/importer.h"

typedef struct function {
    const Onnx__FunctionProto *proto;
    map opsets;
    int64_t encoded_size;
    bool open; /* a call of it is being inlined */
} function;

static const char *function_key(importer *im, const char *domain, const char *name,
                                const char *overload) {
    return region_printf(&im->scratch, "%s\n%s\n%s", import_domain(domain), or_empty(name),
                         or_empty(overload));
}

static tarn_status *add_function(importer *im, const Onnx__FunctionProto *proto) {
    const char *key = function_key(im, proto->domain, proto->name, proto->overload);
    if (!key)
        return out_of_memory();
    REQUIRE(!map_get_name(&im->functions, key), "function \"%s\" is defined twice",
            or_empty(proto->name));
    function *f;
    NEW(&im->scratch, f, 1);
    f->proto = proto;
    f->encoded_size = (int64_t)protobuf_c_message_get_packed_size(&proto->base);
    for (size_t i = 0; i < proto->n_opset_import; i++) {
        tarn_opset *ignored;
        TRY(import_opset(im, &f->opsets, proto->opset_import[i], &ignored));
    }
    return map_put_name(&im->scratch, &im->functions, key, f);
}

tarn_status *import_functions(importer *im, const Onnx__ModelProto *proto) {
    for (size_t i = 0; i < proto->n_functions; i++)
        TRY(add_function(im, proto->functions[i]));
    return NULL;
}

/* A few small functions that each call the next twice would otherwise fill the memory. */
static tarn_status *charge(importer *im, int64_t bytes) {
    im->inlined_bytes += bytes;
    if (im->inlined_bytes > MAX_INLINED_BYTES)
        return fail(TARN_LIMIT_EXCEEDED, "the model's functions expand past the limit of %d MiB",
                    (int)(MAX_INLINED_BYTES >> 20));
    return NULL;
}

static tarn_status *resolve_reference(scope *s, Onnx__AttributeProto **attribute) {
    const Onnx__AttributeProto *reference = *attribute;
    const Onnx__AttributeProto *given =
        map_get_name(&s->call->attributes, reference->ref_attr_name);
    *attribute = NULL;
    if (!given)
        return NULL;
    /* Its names would have to be looked up where it was written. */
    if (given->g || given->n_graphs)
        return fail(TARN_UNSUPPORTED, "attribute %s: a graph passed to a function is unsupported",
                    reference->ref_attr_name);
    TRY(charge(s->importer, (int64_t)protobuf_c_message_get_packed_size(&given->base)));
    NEW(&s->importer->scratch, *attribute, 1);
    **attribute = *given;
    (*attribute)->name = reference->name;
    return NULL;
}

tarn_status *resolve_references(scope *s, const Onnx__NodeProto *proto,
                                const Onnx__NodeProto **resolved) {
    TRY(charge(s->importer, INLINED_NODE_BYTES));
    Onnx__NodeProto *copy;
    NEW(&s->importer->scratch, copy, 1);
    *copy = *proto;
    copy->n_attribute = 0;
    NEW(&s->importer->scratch, copy->attribute, proto->n_attribute);
    for (size_t i = 0; i < proto->n_attribute; i++) {
        Onnx__AttributeProto *a = proto->attribute[i];
        if (*or_empty(a->ref_attr_name))
            TRY(resolve_reference(s, &a));
        if (a)
            copy->attribute[copy->n_attribute++] = a;
    }
    *resolved = copy;
    return NULL;
}

static tarn_status *put_attributes(importer *im, Onnx__AttributeProto *const *attributes,
                                   size_t count, map *named) {
    for (size_t i = 0; i < count; i++)
        TRY(map_put_name(&im->scratch, named, or_empty(attributes[i]->name), attributes[i]));
    return NULL;
}

/* The edge behind name `index` of a call; NULL if the call leaves it out. */
static tarn_status *find_argument(scope *caller, char *const *names, size_t count, size_t index,
                                  edge **e) {
    *e = NULL;
    return index < count && *names[index] ? scope_find(caller, names[index], e) : NULL;
}

/* The Identity, which a pass removes, lets an output be an input or another output. */
static tarn_status *connect_output(scope *body, int first_edge, const char *name, edge *target) {
    edge *source;
    TRY(status_prefix(scope_find(body, name, &source), "function output"));
    REQUIRE(source, "function output \"%s\" is an input that the call leaves out", name);
    node *n;
    TRY(graph_add_node(body->graph, target->name, op_find("", "Identity", NEWEST_OPSET), 1, 1, &n));
    source->is_inner |= source->id >= first_edge;
    n->in[0] = source;
    n->out[0] = target;
    target->producer = n;
    return NULL;
}

static tarn_status *add_body(scope *caller, const Onnx__NodeProto *site,
                             const Onnx__FunctionProto *f, const function_call *call) {
    REQUIRE(site->n_input <= f->n_input && site->n_output <= f->n_output,
            "it has %zu inputs and %zu outputs; the function has %zu and %zu", site->n_input,
            site->n_output, f->n_input, f->n_output);
    scope body = {.importer = caller->importer, .graph = caller->graph, .call = call};
    edge *e;
    for (size_t i = 0; i < f->n_input; i++) {
        TRY(find_argument(caller, site->input, site->n_input, i, &e));
        TRY(scope_bind(&body, f->input[i], e));
    }
    int first_edge = body.graph->edge_count;
    TRY(define_outputs(&body, f->node, f->n_node));
    TRY(import_nodes(&body, f->node, f->n_node));
    for (size_t i = 0; i < f->n_output; i++) {
        TRY(find_argument(caller, site->output, site->n_output, i, &e));
        if (e)
            TRY(connect_output(&body, first_edge, f->output[i], e));
    }
    return NULL;
}

tarn_status *inline_function(scope *s, const Onnx__NodeProto *proto, const char *name,
                             bool *inlined) {
    importer *im = s->importer;
    *inlined = false;
    if (!im->functions.count)
        return NULL;
    const char *key = function_key(im, proto->domain, proto->op_type, proto->overload);
    if (!key)
        return out_of_memory();
    function *f = map_get_name(&im->functions, key);
    if (!f)
        return NULL;
    *inlined = true;
    REQUIRE(!f->open, "the function is recursive");
    TRY(charge(im, f->encoded_size + INLINED_NODE_BYTES * (int64_t)proto->n_output));

    function_call call = {.opsets = &f->opsets};
    call.name = region_printf(&im->scratch, "%.100s%s%.100s", s->call ? s->call->name : "",
                              s->call ? "/" : "", name);
    if (!call.name)
        return out_of_memory();
    TRY(put_attributes(im, f->proto->attribute_proto, f->proto->n_attribute_proto,
                       &call.attributes));
    TRY(put_attributes(im, proto->attribute, proto->n_attribute, &call.attributes));
    TRY(import_descend(im));
    f->open = true;
    tarn_status *status = add_body(s, proto, f->proto, &call);
    f->open = false;
    im->nesting--;
    return status;
}
