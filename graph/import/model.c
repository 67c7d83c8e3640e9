/* ModelProto to model. */
#include "graph/import/importer.h"

tarn_status *import_text(importer *im, const char *text, const char **copy) {
    *copy = text && *text ? region_text(&im->model->memory, text, strlen(text)) : "";
    return *copy ? NULL : out_of_memory();
}

tarn_status *import_warn(importer *im, const char *message) {
    if (!message)
        return out_of_memory();
    if (!im->warns || map_get_name(&im->warned, message))
        return NULL;
    report_warning(&im->tensors.source->warner, "%s", message);
    return map_put_name(&im->scratch, &im->warned, message, im);
}

const char *import_domain(const char *domain) {
    return !domain || !strcmp(domain, "ai.onnx") ? "" : domain;
}

tarn_status *import_opset(importer *im, map *opsets, const Onnx__OperatorSetIdProto *proto,
                          tarn_opset **added) {
    const char *domain = import_domain(proto->domain);
    tarn_opset *earlier = map_get_name(opsets, domain);
    *added = NULL;
    if (earlier) {
        earlier->version = max_i64(earlier->version, proto->version);
        return NULL;
    }
    NEW(&im->model->memory, *added, 1);
    (*added)->version = proto->version;
    TRY(import_text(im, domain, &(*added)->domain));
    return map_put_name(&im->scratch, opsets, (*added)->domain, *added);
}

static tarn_status *import_opsets(importer *im, const Onnx__ModelProto *proto) {
    /* Before IR 3 there were no imports, and the opset was 1. */
    bool implied = !proto->n_opset_import;
    REQUIRE(!implied || proto->ir_version < 3, "the model imports no opset; it may be cut short");
    size_t count = implied ? 1 : proto->n_opset_import;
    const tarn_opset **opsets;
    NEW(&im->model->memory, opsets, count);
    tarn_model_info *info = &im->model->info;
    info->opsets = opsets;
    for (size_t i = 0; i < count; i++) {
        tarn_opset *added;
        TRY(import_opset(
            im, &im->opsets,
            implied ? &(Onnx__OperatorSetIdProto){.version = 1} : proto->opset_import[i], &added));
        if (added)
            opsets[info->opset_count++] = added;
    }
    return NULL;
}

/* Copies the inputs to `ordered`, with those that are not initializers first, and counts those. */
static tarn_status *order_inputs(importer *im, const Onnx__GraphProto *g,
                                 Onnx__ValueInfoProto **ordered, size_t *required) {
    map initializers = {0};
    for (size_t i = 0; i < g->n_initializer + g->n_sparse_initializer; i++) {
        Onnx__TensorProto *t = i < g->n_initializer
                                   ? g->initializer[i]
                                   : g->sparse_initializer[i - g->n_initializer]->values;
        if (t)
            TRY(map_put_name(&im->scratch, &initializers, or_empty(t->name), t));
    }
    size_t placed = 0;
    for (int has_default = 0; has_default <= 1; has_default++) {
        *required = placed;
        for (size_t i = 0; i < g->n_input; i++) {
            if (!map_get_name(&initializers, or_empty(g->input[i]->name)) == !has_default)
                ordered[placed++] = g->input[i];
        }
    }
    return NULL;
}

static tarn_status *import_ports(importer *im, Onnx__ValueInfoProto *const *protos, size_t count,
                                 size_t required, const tarn_port *const **result) {
    const tarn_port **ports;
    NEW(&im->model->memory, ports, count);
    for (size_t i = 0; i < count; i++) {
        tarn_port *port;
        TRY(import_port(im, protos[i], &port));
        port->has_default = i >= required;
        ports[i] = port;
    }
    *result = ports;
    return NULL;
}

static tarn_status *import(importer *im, model_source *source, bool overridable) {
    model *m = im->model;
    void *message;
    TRY(decode_outline(&onnx__model_proto__descriptor, &source->outline, &im->scratch, &message));
    const Onnx__ModelProto *proto = message;
    const Onnx__GraphProto *g = proto->graph;
    REQUIRE(g, "cut short, or not an ONNX model: it has no graph");
    TRY(import_opsets(im, proto));
    TRY(import_functions(im, proto));

    Onnx__ValueInfoProto **inputs;
    size_t required;
    NEW(&im->scratch, inputs, g->n_input);
    TRY(order_inputs(im, g, inputs, &required));
    TRY(import_ports(im, inputs, g->n_input, required, &m->info.inputs));
    TRY(import_ports(im, g->output, g->n_output, g->n_output, &m->info.outputs));
    m->info.input_count = g->n_input;
    m->info.output_count = g->n_output;
    if (overridable)
        NEW(&m->memory, m->defaults, g->n_input);
    else if (required < g->n_input)
        source->constants.keeps_all = true;
    else
        outline_free(&source->outline);

    scope s = {.importer = im};
    TRY(import_graph(&s, g, inputs, overridable ? g->n_input : required, m->defaults));
    m->graph = s.graph;
    TRY(add_extra_outputs(&s, g));
    return import_description(im, proto);
}

tarn_status *model_import(model_source *source, bool overridable, model *m) {
    importer im = {.model = m, .warns = !overridable, .tensors = {&m->memory, source}};
    tarn_status *status = import(&im, source, overridable);
    close_external_data(source);
    region_free(&im.scratch);
    return status;
}
