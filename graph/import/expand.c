/* graph/expand.h: a new node is parsed like one of the file's, from a NodeProto made for it. */
#include "graph/expand.h"

#include "graph/import/importer.h"

#define ATTRIBUTE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

edge *node_input(const parser *p, int index) {
    return index < p->node->inputs ? p->node->in[index] : NULL;
}

static Onnx__AttributeProto to_proto(const attribute *a) {
    Onnx__AttributeProto proto = {.name = (char *)a->name,
                                  .i = a->integer,
                                  .f = a->real,
                                  .n_ints = a->count,
                                  .ints = (int64_t *)a->integers};
    proto.type = a->kind == IS_INT     ? ATTRIBUTE(INT)
                 : a->kind == IS_FLOAT ? ATTRIBUTE(FLOAT)
                 : a->kind == IS_INTS  ? ATTRIBUTE(INTS)
                                       : ATTRIBUTE(STRING);
    if (a->text)
        proto.s = (ProtobufCBinaryData){strlen(a->text), (uint8_t *)a->text};
    return proto;
}

static tarn_status *list_attributes(parser *p, const attribute *given, Onnx__NodeProto *proto) {
    region *scratch = &p->scope->importer->scratch;
    size_t count = 0;
    while (given && given[count].name)
        count++;
    Onnx__AttributeProto *made;
    NEW(scratch, made, count);
    NEW(scratch, proto->attribute, count);
    for (size_t i = 0; i < count; i++) {
        made[i] = to_proto(&given[i]);
        const Onnx__AttributeProto *a =
            given[i].kind == IS_FORWARDED ? attribute_find(p, given[i].name) : &made[i];
        if (a)
            proto->attribute[proto->n_attribute++] = (Onnx__AttributeProto *)a;
    }
    return NULL;
}

static tarn_status *find_row(const char *qualified, const op_def **op) {
    char domain[32] = "";
    const char *colon = strchr(qualified, ':'), *name = colon ? colon + 1 : qualified;
    if (colon && (size_t)(colon - qualified) < sizeof domain)
        memcpy(domain, qualified, (size_t)(colon - qualified));
    *op = op_find(domain, name, newest_opset(domain));
    return *op ? NULL : fail(TARN_UNSUPPORTED, "it needs %s, which this build lacks", qualified);
}

/* Makes an edge for each of `outputs` that is NULL. */
static tarn_status *add_row(parser *p, const op_def *op, edge_list inputs,
                            const attribute *attributes, int count, edge **outputs) {
    Onnx__NodeProto proto = {0};
    graph *g = p->scope->graph;
    TRY(count_node(&p->scope->importer->node_count));
    TRY(list_attributes(p, attributes, &proto));
    const char *name = region_printf(g->memory, "%s/%s", p->node->name, p->node->op->name);
    if (!name)
        return out_of_memory();
    parser inner = {.scope = p->scope, .proto = &proto, .opset = newest_opset(op_domain(op))};
    while (inputs.count && !inputs.items[inputs.count - 1])
        inputs.count--;
    TRY(begin_node(&inner, op, name, inputs.count, count));
    for (int i = 0; i < inputs.count; i++)
        inner.node->in[i] = inputs.items[i];
    for (int i = 0; i < count; i++) {
        if (!outputs[i]) {
            TRY(graph_add_edge(g, name, &outputs[i]));
            outputs[i]->is_inner = true;
        }
        inner.node->out[i] = outputs[i];
    }
    return status_prefix(finish_node(&inner), "as %s", op->name);
}

static tarn_status *add(parser *p, const char *op_name, edge_list inputs,
                        const attribute *attributes, int count, edge **outputs) {
    const op_def *op;
    TRY(find_row(op_name, &op));
    return add_row(p, op, inputs, attributes, count, outputs);
}

void emit_row(parser *p, const op_def *op, const void *params, edge_list inputs, int count,
              edge **outputs) {
    memset(outputs, 0, (size_t)count * sizeof(edge *));
    if (!p->error)
        p->error = add_row(p, op, inputs, NULL, count, outputs);
    if (p->error)
        memset(outputs, 0, (size_t)count * sizeof(edge *));
    else if (params)
        memcpy(outputs[0]->producer->params, params, op->params_size);
}

void emit_several(parser *p, const char *op, edge_list inputs, const attribute *attributes,
                  int count, edge **outputs) {
    memset(outputs, 0, (size_t)count * sizeof(edge *));
    if (!p->error)
        p->error = add(p, op, inputs, attributes, count, outputs);
    if (p->error)
        memset(outputs, 0, (size_t)count * sizeof(edge *));
}

edge *emit(parser *p, const char *op, edge_list inputs, const attribute *attributes) {
    edge *output;
    emit_several(p, op, inputs, attributes, 1, &output);
    return output;
}

edge *emit_constant(parser *p, const tensor *t) {
    edge *e = NULL;
    if (!p->error && tensor_present(t))
        p->error = t->data ? graph_add_edge(p->scope->graph, p->node->name, &e) : out_of_memory();
    if (!e)
        return NULL;
    e->tensor = *t;
    e->tensor.constancy = MODEL_CONSTANT;
    constants_hold(p->scope->graph->constants, &e->tensor);
    return e;
}

static edge *emit_copy(parser *p, tensor t, const void *values) {
    t.data = region_text(parser_region(p), values, tensor_bytes(&t));
    return emit_constant(p, &t);
}

edge *emit_ints(parser *p, const int64_t *values, size_t count) {
    return emit_copy(p, (tensor){TARN_INT64, .shape = {1, {(int64_t)count}}}, values);
}

edge *emit_float(parser *p, float value) {
    return emit_copy(p, (tensor){TARN_FLOAT32}, &value);
}

void emit_output(parser *p, int index, edge *e) {
    p->expanded = true;
    if (!p->error && parser_has_output(p, index))
        p->error = add(p, "Identity", EDGES(e), NULL, 1, &p->node->out[index]);
}
