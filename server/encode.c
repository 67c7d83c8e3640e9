/* Tensors are written straight to text: a Jansson tree of one would be many times its size. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "datatype.h"
#include "inference.h"

enum { NUMBERS_AT_ONCE = 256 };

/* Leaves the object open. */
static void begin_tensor(const char *name, const datatype *type, const int64_t *dims, size_t rank,
                         buffer *out) {
    buffer_add_text(out, "{\"name\":");
    buffer_add_json_text(out, name);
    buffer_format(out, ",\"datatype\":\"%s\",\"shape\":[", type->name);
    for (size_t i = 0; i < rank; i++)
        buffer_format(out, "%s%" PRId64, i ? "," : "", dims[i]);
    buffer_add_text(out, "]");
}

void encode_ports(const tarn_port *const *ports, size_t count, buffer *out) {
    static const int64_t unknown[] = {-1, -1};
    buffer_add_text(out, "[");
    for (size_t i = 0; i < count && !ports[i]->has_default; i++) {
        const tarn_port *port = ports[i];
        buffer_add_text(out, i ? "," : "");
        bool maps = port->kind == TARN_MAP_ROWS;
        begin_tensor(port->name, datatype_of(port->type), port->rank < 0 ? unknown : port->dims,
                     maps             ? 2
                     : port->rank < 0 ? 1
                                      : (size_t)port->rank,
                     out);
        buffer_add_text(out, maps ? ",\"parameters\":{\"map_values\":true}}" : "}");
    }
    buffer_add_text(out, "]");
}

static void write_number(wide_number number, const datatype *type, buffer *out) {
    if (type->type == TARN_BOOL)
        buffer_add_text(out, number.natural ? "true" : "false");
    else if (type->wide == TARN_INT64)
        buffer_format(out, "%" PRId64, number.integer);
    else if (type->wide == TARN_UINT64)
        buffer_format(out, "%" PRIu64, number.natural);
    else if (isnan(number.real))
        buffer_add_text(out, "\"NaN\"");
    else if (isinf(number.real))
        buffer_add_text(out, number.real < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    else if (number.real == 0) /* parsers take -0 for an integer, and lose its sign */
        buffer_format(out, "%.1f", number.real);
    else
        buffer_format(out, "%.*g", type->type == TARN_FLOAT64 ? 17 : 9, number.real);
}

static bool write_numbers(const tarn_value *tensor, const datatype *type, buffer *out,
                          problem *why) {
    const char *data = tarn_tensor_data(tensor);
    size_t count = tarn_tensor_count(tensor), size = tarn_dtype_size(type->type);
    for (size_t at = 0; at < count && !out->failed; at += NUMBERS_AT_ONCE) {
        wide_number numbers[NUMBERS_AT_ONCE];
        size_t part = count - at < NUMBERS_AT_ONCE ? count - at : NUMBERS_AT_ONCE;
        if (!succeeded(tarn_convert(type->type, data + at * size, type->wide, numbers, part), why))
            return false;
        for (size_t i = 0; i < part; i++) {
            buffer_add_text(out, at + i ? "," : "");
            write_number(numbers[i], type, out);
        }
    }
    return true;
}

static bool write_strings(const tarn_value *tensor, buffer *out, problem *why) {
    const tarn_string *strings = tarn_tensor_data(tensor);
    for (size_t i = 0; i < tarn_tensor_count(tensor) && !out->failed; i++) {
        buffer_add_text(out, i ? "," : "");
        if (!buffer_add_json_string(out, strings[i].data, strings[i].size))
            return invalid(why, "string %zu is not UTF-8; ask for binary data", i);
    }
    return true;
}

static size_t binary_size(const tarn_value *tensor) {
    size_t count = tarn_tensor_count(tensor);
    if (tarn_value_dtype(tensor) != TARN_STRING)
        return count * tarn_dtype_size(tarn_value_dtype(tensor));
    const tarn_string *strings = tarn_tensor_data(tensor);
    size_t size = count * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++)
        size += strings[i].size;
    return size;
}

static void write_binary(const tarn_value *tensor, buffer *out) {
    if (tarn_value_dtype(tensor) != TARN_STRING) {
        buffer_add(out, tarn_tensor_data(tensor), binary_size(tensor));
        return;
    }
    const tarn_string *strings = tarn_tensor_data(tensor);
    for (size_t i = 0; i < tarn_tensor_count(tensor); i++) {
        uint32_t length = (uint32_t)strings[i].size;
        if (length != strings[i].size)
            out->failed = out->too_large = true;
        buffer_add(out, &length, sizeof length);
        buffer_add(out, strings[i].data, length);
    }
}

static bool write_elements(const tarn_value *tensor, buffer *out, problem *why) {
    const datatype *type = datatype_of(tarn_value_dtype(tensor));
    if (!type)
        return refuse(why, HTTP_INTERNAL_ERROR, "it is not of a protocol datatype");
    buffer_add_text(out, "[");
    bool ok = type->type == TARN_STRING ? write_strings(tensor, out, why)
                                        : write_numbers(tensor, type, out, why);
    buffer_add_text(out, "]");
    return ok;
}

/* A parameter cannot be a list, so the keys are a string that holds one in JSON. */
static bool write_keys(const tarn_value *keys, buffer *out, problem *why) {
    buffer list = {0};
    buffer_add_text(out, "\"map_keys\":");
    bool ok =
        write_elements(keys, &list, why) &&
        ((!list.failed && buffer_add_json_string(out, list.data, list.size)) || no_memory(why));
    free(list.data);
    return ok;
}

static bool write_output(const tarn_binding *output, bool binary, buffer *out, problem *why) {
    const tarn_value *tensor = output_tensor(output->value), *keys = tarn_map_keys(output->value);
    const datatype *type = datatype_of(tarn_value_dtype(tensor));
    if (!type || tarn_value_kind(tensor) != TARN_TENSOR)
        return refuse(why, HTTP_INTERNAL_ERROR, "it is not of the type that the model declares");
    begin_tensor(output->name, type, tarn_tensor_dims(tensor), tarn_tensor_rank(tensor), out);
    if (binary || keys) {
        buffer_add_text(out, ",\"parameters\":{");
        if (binary)
            buffer_format(out, "\"binary_data_size\":%zu%s", binary_size(tensor), keys ? "," : "");
        if (keys && !write_keys(keys, out, why))
            return false;
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, binary ? "" : ",\"data\":");
    bool ok = binary || write_elements(tensor, out, why);
    buffer_add_text(out, "}");
    return ok;
}

bool inference_encode(const inference *request, const char *model, int64_t version, buffer *out,
                      size_t *json_size, problem *why) {
    buffer_add_text(out, "{\"model_name\":");
    buffer_add_json_text(out, model);
    buffer_format(out, ",\"model_version\":\"%" PRId64 "\"", version);
    if (request->id.data) {
        buffer_add_text(out, ",\"id\":");
        if (!buffer_add_json_string(out, request->id.data, request->id.size))
            return no_memory(why);
    }
    buffer_add_text(out, ",\"outputs\":[");
    for (size_t i = 0; i < request->output_count; i++) {
        buffer_add_text(out, i ? "," : "");
        if (!write_output(&request->outputs[i], request->binary[i], out, why)) {
            problem_locate(why, "output", request->outputs[i].name);
            return false;
        }
    }
    buffer_add_text(out, "]}");

    size_t json_end = out->size;
    *json_size = 0;
    for (size_t i = 0; i < request->output_count; i++) {
        if (request->binary[i]) {
            *json_size = json_end;
            write_binary(output_tensor(request->outputs[i].value), out);
        }
    }
    if (out->too_large)
        return refuse(why, HTTP_TOO_LARGE, "the response is over the limit of %zu bytes",
                      out->limit);
    return !out->failed || no_memory(why);
}
