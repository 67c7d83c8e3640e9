/* Tensors are written straight to text: a Jansson tree of one would be many times its size. */
#include <inttypes.h>
#include <math.h>

#include "server/http/codec.h"
#include "server/support/json_out.h"

enum { NUMBERS_AT_ONCE = 256 };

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
    for (size_t at = 0; at < count && !out->failure.status; at += NUMBERS_AT_ONCE) {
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
    for (size_t i = 0; i < tarn_tensor_count(tensor) && !out->failure.status; i++) {
        json_t *string = json_stringn(strings[i].size ? strings[i].data : "", strings[i].size);
        if (!string)
            return invalid(why, "string %zu is not UTF-8; ask for binary data", i);
        buffer_add_text(out, i ? "," : "");
        buffer_add_json(out, string);
    }
    return true;
}

static bool write_keys(const tarn_value *keys, buffer *out, problem *why) {
    buffer list = {.account = out->account};
    bool ok = write_map_keys(keys, &list, why);
    if (ok) {
        buffer_add_text(out, "\"map_keys\":");
        buffer_add_json(out, json_string(list.data));
    }
    buffer_clear(&list);
    return ok;
}

static bool write_output(const tarn_value *value, const wanted_output *wanted, buffer *out,
                         problem *why) {
    const tarn_value *tensor = output_tensor(value), *keys = tarn_map_keys(value);
    const datatype *type = datatype_of(tarn_value_dtype(tensor));
    buffer_add_text(out, "{\"name\":");
    buffer_add_json(out, json_message(wanted->port->name));
    buffer_format(out, ",\"datatype\":\"%s\",\"shape\":", type->name);
    buffer_add_json(out, describe_dims(&wanted->shape, 0));
    if (!wanted->as_json || keys) {
        buffer_add_text(out, ",\"parameters\":{");
        if (!wanted->as_json)
            buffer_format(out, "\"binary_data_size\":%zu%s", binary_size(tensor), keys ? "," : "");
        if (keys && !write_keys(keys, out, why))
            return false;
        buffer_add_text(out, "}");
    }
    if (wanted->as_json) {
        buffer_add_text(out, ",\"data\":[");
        if (!(type->type == TARN_STRING ? write_strings(tensor, out, why)
                                        : write_numbers(tensor, type, out, why)))
            return false;
        buffer_add_text(out, "]");
    }
    buffer_add_text(out, "}");
    return true;
}

bool http_encode(const inference *n, const char *model, int64_t version, buffer *out,
                 size_t *json_size, problem *why) {
    buffer_add_text(out, "{\"model_name\":");
    buffer_add_json(out, json_message(model));
    buffer_format(out, ",\"model_version\":\"%" PRId64 "\"", version);
    if (n->id.data) {
        buffer_add_text(out, ",\"id\":");
        buffer_add_json(out, json_stringn(n->id.data, n->id.size));
    }
    buffer_add_text(out, ",\"outputs\":[");
    for (size_t i = 0; i < n->output_count; i++) {
        buffer_add_text(out, i ? "," : "");
        if (!write_output(n->outputs[i].value, &n->wanted[i], out, why)) {
            problem_locate(why, "output", n->outputs[i].name);
            return false;
        }
    }
    buffer_add_text(out, "]}");

    size_t json_end = out->size;
    *json_size = 0;
    for (size_t i = 0; i < n->output_count; i++) {
        if (!n->wanted[i].as_json) {
            *json_size = json_end;
            binary_write(output_tensor(n->outputs[i].value), out);
        }
    }
    return buffer_is_sound(out, "the response", why);
}
