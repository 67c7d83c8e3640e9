#include "cli/support/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli/support/report.h"
#include "cli/support/text.h"

enum { MAX_SHOWN_STRING = 80 };

bool is_floating(tarn_dtype type) {
    switch (type) {
    case TARN_FLOAT16:
    case TARN_FLOAT32:
    case TARN_FLOAT64:
    case TARN_BFLOAT16:
    case TARN_FLOAT8E4M3FN:
    case TARN_FLOAT8E4M3FNUZ:
    case TARN_FLOAT8E5M2:
    case TARN_FLOAT8E5M2FNUZ:
    case TARN_FLOAT8E8M0:
    case TARN_FLOAT6E2M3:
    case TARN_FLOAT6E3M2:
    case TARN_FLOAT4E2M1:
        return true;
    default:
        return false;
    }
}

bool is_complex(tarn_dtype type) {
    return type == TARN_COMPLEX64 || type == TARN_COMPLEX128;
}

bool read_numbers(const tarn_value *tensor, size_t first, size_t count, double *numbers) {
    tarn_dtype type = tarn_value_dtype(tensor);
    const char *data = tarn_tensor_data(tensor);
    return check(
        tarn_convert(type, data + first * tarn_dtype_size(type), TARN_FLOAT64, numbers, count));
}

bool holds_real_numbers(const tarn_value *value) {
    tarn_dtype type = tarn_value_dtype(value);
    return value && tarn_value_kind(value) == TARN_TENSOR && type != TARN_STRING &&
           !is_complex(type);
}

bool convert_tensor(const tarn_value *tensor, tarn_dtype type, tarn_value **result) {
    return check(tarn_tensor_create(type, tarn_tensor_dims(tensor), tarn_tensor_rank(tensor), NULL,
                                    result)) &&
           check(tarn_convert(tarn_value_dtype(tensor), tarn_tensor_data(tensor), type,
                              tarn_tensor_data(*result), tarn_tensor_count(tensor)));
}

const tarn_value *unwrap_optional(const tarn_value *value) {
    bool holds_item = tarn_value_kind(value) == TARN_OPTIONAL && tarn_value_item_count(value) > 0;
    return holds_item ? tarn_value_item(value, 0) : value;
}

bool is_map(tarn_kind kind) {
    return kind == TARN_MAP || kind == TARN_MAP_ROWS;
}

const tarn_value *unwrap_map(const tarn_value *value) {
    value = unwrap_optional(value);
    return is_map(tarn_value_kind(value)) ? tarn_map_values(value) : value;
}

const char *kind_name(tarn_kind kind) {
    static const char *const names[] = {"tensor", "sequence", "optional", "map", "map_sequence"};
    return names[kind];
}

static void append_dims(char **text, const int64_t *dims, const char *const *names, size_t rank) {
    append(text, "[");
    for (size_t i = 0; i < rank; i++) {
        const char *comma = i ? ", " : "";
        if (dims[i] >= 0)
            append(text, "%s%" PRId64, comma, dims[i]);
        else
            append(text, "%s%s", comma, names && *names[i] ? names[i] : "?");
    }
    append(text, "]");
}

char *dims_text(const int64_t *dims, size_t rank) {
    char *text = NULL;
    append_dims(&text, dims, NULL, rank);
    return text;
}

char *position_text(const tarn_value *tensor, size_t index) {
    size_t rank = tarn_tensor_rank(tensor);
    int64_t *position = allocate(rank, sizeof *position);
    for (size_t axis = rank; axis-- > 0;) {
        size_t size = (size_t)tarn_tensor_dims(tensor)[axis];
        position[axis] = (int64_t)(index % size);
        index /= size;
    }
    char *text = dims_text(position, rank);
    free(position);
    return text;
}

static char *map_text(const tarn_value *map) {
    const tarn_value *keys = tarn_map_keys(map);
    size_t rows = (size_t)tarn_tensor_dims(tarn_map_values(map))[0];
    char *text = tarn_value_kind(map) == TARN_MAP
                     ? format("map")
                     : format("sequence of %zu map%s", rows, plural(rows));
    append(&text, " of %zu %s to %s", tarn_tensor_count(keys),
           tarn_dtype_name(tarn_value_dtype(keys)), tarn_dtype_name(tarn_value_dtype(map)));
    return text;
}

char *value_text(const tarn_value *value) {
    value = unwrap_optional(value);
    if (is_map(tarn_value_kind(value)))
        return map_text(value);
    size_t items = tarn_value_item_count(value);
    if (tarn_value_kind(value) == TARN_OPTIONAL)
        return format("empty optional");
    if (tarn_value_kind(value) == TARN_SEQUENCE)
        return format("sequence of %zu tensor%s", items, plural(items));
    char *text = format("%s ", tarn_dtype_name(tarn_value_dtype(value)));
    append_dims(&text, tarn_tensor_dims(value), NULL, tarn_tensor_rank(value));
    return text;
}

char *port_text(const tarn_port *port) {
    const char *optional = port->kind == TARN_OPTIONAL ? "optional " : "";
    tarn_kind kind = *optional ? port->item_kind : port->kind;
    if (is_map(kind))
        return format("%s%s of %s to %s", optional, kind == TARN_MAP ? "map" : "sequence of maps",
                      tarn_dtype_name(port->key_type), tarn_dtype_name(port->type));
    char *text = format("%s%s%s ", optional, kind == TARN_SEQUENCE ? "sequence of " : "",
                        tarn_dtype_name(port->type));
    if (port->rank < 0)
        append(&text, "(any shape)");
    else
        append_dims(&text, port->dims, port->dim_names, (size_t)port->rank);
    return text;
}

static char *string_text(tarn_string string) {
    bool cut = string.size > MAX_SHOWN_STRING;
    size_t size = cut ? MAX_SHOWN_STRING : string.size;
    while (cut && size > 0 && (string.data[size] & 0xC0) == 0x80)
        size--; /* to the start of a character */
    char *shown = printable_text(string.data, size);
    char *text = format("\"%s%s\"", shown, cut ? "..." : "");
    free(shown);
    return text;
}

char *element_text(const tarn_value *tensor, size_t index, int digits) {
    const void *data = tarn_tensor_data(tensor);
    const float *floats = data;
    const double *doubles = data;
    tarn_dtype type = tarn_value_dtype(tensor);
    switch (type) {
    case TARN_STRING:
        return string_text(((const tarn_string *)data)[index]);
    case TARN_BOOL:
        return format("%s", ((const uint8_t *)data)[index] ? "true" : "false");
    case TARN_INT64:
        return format("%" PRId64, ((const int64_t *)data)[index]);
    case TARN_UINT64:
        return format("%" PRIu64, ((const uint64_t *)data)[index]);
    case TARN_COMPLEX64:
        return format("%.*g%+.*gj", digits, floats[2 * index], digits, floats[2 * index + 1]);
    case TARN_COMPLEX128:
        return format("%.*g%+.*gj", digits, doubles[2 * index], digits, doubles[2 * index + 1]);
    default:
        break;
    }
    double number;
    if (!read_numbers(tensor, index, 1, &number))
        return format("?");
    if (isnan(number))
        return format("nan");
    return is_floating(type) ? format("%.*g", digits, number) : format("%.0f", number);
}
