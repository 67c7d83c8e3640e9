/* graph/parser.h over NodeProto. */
#include "graph/import/importer.h"

#define ATTRIBUTE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

const op_def *parser_op(const parser *p) {
    return p->node->op;
}

int parser_opset(const parser *p) {
    return p->opset;
}

region *parser_region(const parser *p) {
    return p->scope->graph->memory;
}

bool parser_has_input(const parser *p, int index) {
    return index < p->node->inputs && p->node->in[index];
}

bool parser_has_output(const parser *p, int index) {
    return index < p->node->outputs && p->node->out[index];
}

int parser_input_count(const parser *p) {
    return p->node->inputs;
}

int parser_output_count(const parser *p) {
    return p->node->outputs;
}

/* Keeps the first error. Returns whether `status` was success. */
static bool record(parser *p, const char *name, tarn_status *status) {
    if (!status)
        return true;
    if (p->error)
        tarn_status_free(status);
    else
        p->error = status_prefix(status, "attribute %s", name);
    return false;
}

const Onnx__AttributeProto *attribute_find(parser *p, const char *name) {
    for (size_t i = 0; i < p->proto->n_attribute; i++) {
        if (!strcmp(or_empty(p->proto->attribute[i]->name), name)) {
            p->asked[i] = true;
            return p->proto->attribute[i];
        }
    }
    return NULL;
}

/* The oldest files leave the type out. */
static int type_of(const Onnx__AttributeProto *a) {
    if (a->type != ATTRIBUTE(UNDEFINED))
        return (int)a->type;
    return a->has_f       ? ATTRIBUTE(FLOAT)
           : a->has_i     ? ATTRIBUTE(INT)
           : a->has_s     ? ATTRIBUTE(STRING)
           : a->t         ? ATTRIBUTE(TENSOR)
           : a->g         ? ATTRIBUTE(GRAPH)
           : a->n_floats  ? ATTRIBUTE(FLOATS)
           : a->n_strings ? ATTRIBUTE(STRINGS)
                          : ATTRIBUTE(INTS);
}

static const Onnx__AttributeProto *find_typed(parser *p, const char *name, int type,
                                              const char *expected) {
    const Onnx__AttributeProto *a = attribute_find(p, name);
    if (!a || type_of(a) == type)
        return a;
    record(p, name, fail(TARN_INVALID_MODEL, "must be %s", expected));
    return NULL;
}

bool attr_present(parser *p, const char *name) {
    return attribute_find(p, name);
}

void attr_require(parser *p, const char *name) {
    if (!attribute_find(p, name))
        record(p, name, fail(TARN_INVALID_MODEL, "is required, but missing"));
}

int64_t attr_int(parser *p, const char *name, int64_t fallback) {
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(INT), "an int");
    return a ? a->i : fallback;
}

bool attr_flag(parser *p, const char *name, bool fallback) {
    int64_t flag = attr_int(p, name, fallback);
    if (flag != 0 && flag != 1)
        record(p, name, fail(TARN_INVALID_MODEL, "is %" PRId64 "; expected 0 or 1", flag));
    return flag;
}

float attr_float(parser *p, const char *name, float fallback) {
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(FLOAT), "a float");
    return a ? a->f : fallback;
}

const char *attr_string(parser *p, const char *name, const char *fallback) {
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(STRING), "a string");
    const char *text = a ? region_text(parser_region(p), (const char *)a->s.data, a->s.len) : NULL;
    if (a && !text)
        record(p, name, out_of_memory());
    return text ? text : fallback;
}

tarn_dtype attr_dtype(parser *p, const char *name, tarn_dtype fallback) {
    int64_t type = attr_int(p, name, fallback);
    if (type == fallback || dtype_in(type, TYPES_ALL))
        return (tarn_dtype)type;
    record(p, name, fail(TARN_UNSUPPORTED, "element type %" PRId64 " is unknown", type));
    return fallback;
}

int attr_choice(parser *p, const char *name, const char *choices) {
    const char *text = attr_string(p, name, "");
    if (!*text)
        return 0;
    int position = 0;
    for (const char *choice = choices; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && !strncmp(choice, text, length))
            return position;
        choice += length + (choice[length] == '|');
    }
    record(p, name, fail(TARN_INVALID_MODEL, "is \"%s\"; expected %s", text, choices));
    return 0;
}

static tarn_status *make_tensor(region *r, tarn_dtype type, int rank, size_t count,
                                const void *values, tensor *t) {
    *t = (tensor){.type = type, .constancy = MODEL_CONSTANT, .shape = {rank, {(int64_t)count}}};
    if (type == TARN_STRING)
        return read_strings(r, values, t);
    t->data = region_text(r, values, tensor_bytes(t));
    return t->data ? NULL : out_of_memory();
}

tarn_status *attribute_as_tensor(importer *im, const Onnx__AttributeProto *a, tensor *t) {
    region *r = &im->model->memory;
    switch (type_of(a)) {
    case ATTRIBUTE(FLOAT):
        return make_tensor(r, TARN_FLOAT32, 0, 1, &a->f, t);
    case ATTRIBUTE(INT):
        return make_tensor(r, TARN_INT64, 0, 1, &a->i, t);
    case ATTRIBUTE(STRING):
        return make_tensor(r, TARN_STRING, 0, 1, &a->s, t);
    case ATTRIBUTE(FLOATS):
        return make_tensor(r, TARN_FLOAT32, 1, a->n_floats, a->floats, t);
    case ATTRIBUTE(INTS):
        return make_tensor(r, TARN_INT64, 1, a->n_ints, a->ints, t);
    case ATTRIBUTE(STRINGS):
        return make_tensor(r, TARN_STRING, 1, a->n_strings, a->strings, t);
    case ATTRIBUTE(TENSOR):
        return read_tensor(&im->tensors, a->t, t);
    case ATTRIBUTE(SPARSE_TENSOR):
        return read_sparse_tensor(&im->tensors, a->sparse_tensor, t);
    default:
        return fail(TARN_INVALID_MODEL, "must be a number, a string, a list or a tensor");
    }
}

tensor attr_tensor(parser *p, const char *name, type_set types) {
    const Onnx__AttributeProto *a = attribute_find(p, name);
    tensor t = {0};
    bool good = a && record(p, name, attribute_as_tensor(p->scope->importer, a, &t)) &&
                record(p, name, expect_type(&t, "it", types));
    /* Kernels read it as it is, and it may be the same external data as a weight. */
    large_constant *large = constants_find(p->scope->graph->constants, &t);
    if (large && !large->pinned)
        large->pinned = true;
    return good ? t : (tensor){0};
}

small_list attr_list(parser *p, const char *name) {
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(INTS), "a list of ints");
    small_list result = {0};
    if (a) {
        tensor t = {.type = TARN_INT64, .shape = {1, {(int64_t)a->n_ints}}, .data = a->ints};
        record(p, name, read_list(&t, "it", &result));
    }
    return result;
}

void attr_as_input(parser *p, const char *name, int index, type_set types) {
    tensor t = attr_tensor(p, name, types);
    edge **input = &p->node->in[index];
    if (tensor_present(&t) && *input)
        record(p, name, fail(TARN_INVALID_MODEL, "is also given as input %d", index));
    else if (tensor_present(&t) && record(p, name, graph_add_edge(p->scope->graph, name, input)))
        (*input)->tensor = t;
}

tarn_port attr_type(parser *p, const char *name) {
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(TYPE_PROTO), "a type");
    tarn_port port = {.name = name};
    record(p, name, import_type(p->scope->importer, a ? a->tp : NULL, &port));
    return port;
}

const graph *attr_graph(parser *p, const char *name) {
    attr_require(p, name);
    const Onnx__AttributeProto *a = find_typed(p, name, ATTRIBUTE(GRAPH), "a graph");
    graph *g = NULL;
    bool good = a && record(p, name, import_subgraph(p->scope, a->g, &p->captured, &g)) &&
                record(p, name, list_append(parser_region(p), &p->node->subgraphs, g));
    return good ? g : NULL;
}

uint64_t parser_default_seed(const parser *p) {
    const importer *im = p->scope->importer;
    uint64_t seed = im->tensors.source->seed;
    return seed ? (seed * 0xD1342543DE82EF95u + im->node_states) << 1 | 1 : 0;
}

void parser_tolerate(parser *p, const char *fault) {
    importer *im = p->scope->importer;
    tarn_status *status =
        import_warn(im, region_printf(&im->scratch, "%s: %s", p->node->op->name, fault));
    if (p->error)
        tarn_status_free(status);
    else
        p->error = status;
}

tarn_status *parser_state(parser *p, size_t size, void **state, bool *is_new) {
    importer *im = p->scope->importer;
    model_source *source = im->tensors.source;
    *is_new = im->node_states == source->node_states.count;
    if (*is_new) {
        char *added;
        NEW(&source->memory, added, size);
        TRY(list_append(&source->memory, &source->node_states, added));
    }
    *state = source->node_states.items[im->node_states++];
    return NULL;
}

tarn_status *parse_attributes(parser *p) {
    NEW(&p->scope->importer->scratch, p->asked, p->proto->n_attribute);
    const op_def *op = p->node->op;
    tarn_status *status = op->parse ? op->parse(p, p->node->params) : NULL;
    if (p->error) {
        tarn_status_free(status);
        return p->error;
    }
    TRY(status);
    attribute_find(p, "consumed_inputs"); /* a hint from before opset 6 */
    for (size_t i = 0; i < p->proto->n_attribute; i++) {
        const char *name = or_empty(p->proto->attribute[i]->name);
        /* ONNX leaves names that start with two underscores to tools. */
        REQUIRE(p->asked[i] || !strncmp(name, "__", 2),
                "attribute \"%s\" is unknown at opset %d, or given twice", name, p->opset);
    }
    return NULL;
}
