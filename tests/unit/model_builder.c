/* The field numbers are those of onnx.proto. */
#include "tests/unit/model_builder.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { ATTRIBUTE_FLOAT = 1, ATTRIBUTE_INT = 2, ATTRIBUTE_STRING = 3, ATTRIBUTE_INTS = 7 };

static void put_raw(encoded *to, const void *bytes, size_t size) {
    if (size == 0)
        return;
    unsigned char *grown = realloc(to->bytes, to->size + size);
    if (!grown)
        abort();
    memcpy(grown + to->size, bytes, size);
    *to = (encoded){grown, to->size + size};
}

static void put_varint(encoded *to, uint64_t value) {
    do {
        unsigned char byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);
        put_raw(to, &byte, 1);
    } while (value >>= 7);
}

static void put_int(encoded *to, unsigned field, int64_t value) {
    put_varint(to, field << 3 | WIRE_VARINT);
    put_varint(to, (uint64_t)value);
}

static void put_bytes(encoded *to, unsigned field, const void *bytes, size_t size) {
    put_varint(to, field << 3 | WIRE_BYTES);
    put_varint(to, size);
    put_raw(to, bytes, size);
}

static void put_text(encoded *to, unsigned field, const char *text) {
    put_bytes(to, field, text, strlen(text));
}

/* Leaves `message` empty. */
static void put_message(encoded *to, unsigned field, encoded *message) {
    put_bytes(to, field, message->bytes, message->size);
    free(message->bytes);
    *message = (encoded){0};
}

static void put_names(encoded *to, unsigned field, const char *names) {
    while (*names) {
        size_t size = strcspn(names, ",");
        put_bytes(to, field, names, size);
        names += size + (names[size] == ',');
    }
}

static void put_port(encoded *graph, unsigned field, const char *name, tarn_dtype type,
                     const shape *declared) {
    encoded port = {0}, port_type = {0}, tensor_type = {0}, dims = {0}, dim = {0};
    put_int(&tensor_type, 1, type);
    if (declared) {
        for (int a = 0; a < declared->rank; a++) {
            put_int(&dim, 1, declared->dims[a]);
            put_message(&dims, 1, &dim);
        }
        put_message(&tensor_type, 2, &dims);
    }
    put_message(&port_type, 1, &tensor_type);
    put_text(&port, 1, name);
    put_message(&port, 2, &port_type);
    put_message(graph, field, &port);
}

void builder_input(model_builder *m, const char *name, tarn_dtype type, const shape *declared) {
    put_port(&m->graph, GRAPH_INPUT, name, type, declared);
}

void builder_output(model_builder *m, const char *name, tarn_dtype type, const shape *declared) {
    put_port(&m->graph, GRAPH_OUTPUT, name, type, declared);
}

void builder_constant(model_builder *m, const char *name, tarn_dtype type, const shape *s,
                      const void *data) {
    encoded constant = {0};
    for (int a = 0; a < s->rank; a++)
        put_int(&constant, 1, s->dims[a]);
    put_int(&constant, 2, type);
    put_text(&constant, 8, name);
    put_bytes(&constant, 9, data, (size_t)shape_count(s) * tarn_dtype_size(type));
    put_message(&m->graph, GRAPH_INITIALIZER, &constant);
}

static void end_node(model_builder *m) {
    if (m->node.size)
        put_message(&m->graph, GRAPH_NODE, &m->node);
}

void builder_node(model_builder *m, const char *op, const char *inputs, const char *outputs) {
    end_node(m);
    put_names(&m->node, 1, inputs);
    put_names(&m->node, 2, outputs);
    put_text(&m->node, 4, op);
}

static void end_attribute(model_builder *m, const char *name, int type, encoded *attribute) {
    put_text(attribute, 1, name);
    put_int(attribute, 20, type);
    put_message(&m->node, 5, attribute);
}

void builder_int(model_builder *m, const char *name, int64_t value) {
    encoded attribute = {0};
    put_int(&attribute, 3, value);
    end_attribute(m, name, ATTRIBUTE_INT, &attribute);
}

void builder_ints(model_builder *m, const char *name, const int64_t *values, int count) {
    encoded attribute = {0};
    for (int i = 0; i < count; i++)
        put_int(&attribute, 8, values[i]);
    end_attribute(m, name, ATTRIBUTE_INTS, &attribute);
}

void builder_float(model_builder *m, const char *name, float value) {
    encoded attribute = {0};
    put_varint(&attribute, 2 << 3 | WIRE_FIXED32);
    put_raw(&attribute, &value, sizeof value);
    end_attribute(m, name, ATTRIBUTE_FLOAT, &attribute);
}

void builder_text(model_builder *m, const char *name, const char *value) {
    encoded attribute = {0};
    put_text(&attribute, 4, value);
    end_attribute(m, name, ATTRIBUTE_STRING, &attribute);
}

tarn_status *builder_open(model_builder *m, const tarn_session_options *options,
                          tarn_session **session) {
    encoded model = {0}, opset = {0};
    end_node(m);
    put_text(&m->graph, GRAPH_NAME, "test");
    put_int(&model, 1, 10);
    put_message(&model, 7, &m->graph);
    put_int(&opset, 2, m->opset);
    put_message(&model, 8, &opset);
    tarn_status *status = tarn_session_open_memory(model.bytes, model.size, options, session);
    free(model.bytes);
    return status;
}

void assert_success(tarn_status *status) {
    if (status)
        cr_assert_fail("%s", tarn_status_message(status));
}

void assert_failure(tarn_status *status, tarn_code code, const char *part_of_message) {
    cr_assert_not_null(status, "expected an error about \"%s\"", part_of_message);
    const char *message = tarn_status_message(status);
    cr_assert_eq(tarn_status_code(status), code, "code %d: %s", tarn_status_code(status), message);
    cr_assert_not_null(strstr(message, part_of_message), "\"%s\" is not in: %s", part_of_message,
                       message);
    tarn_status_free(status);
}
