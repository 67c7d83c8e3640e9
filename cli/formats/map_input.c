#include "cli/formats/map_input.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/report.h"
#include "cli/support/values.h"

static bool store_integer(int64_t number, tarn_dtype type, void *element) {
    int64_t back = number;
    return check(tarn_convert(TARN_INT64, &number, type, element, 1)) &&
           (is_floating(type) || check(tarn_convert(type, element, TARN_INT64, &back, 1))) &&
           (back == number || fail("it does not fit in %s", tarn_dtype_name(type)));
}

static bool store_key(const char *key, tarn_dtype type, void *element) {
    if (type == TARN_STRING) {
        *(tarn_string *)element = (tarn_string){key, strlen(key)};
        return true;
    }
    char *end;
    errno = 0;
    int64_t number = strtoll(key, &end, 10);
    return end > key && !*end && !errno ? store_integer(number, type, element)
                                        : fail("it is not an integer");
}

static bool store_value(const json_t *value, tarn_dtype type, void *element) {
    if (!value)
        return fail("it is missing; every map needs the same keys");
    if (type == TARN_STRING && json_is_string(value)) {
        *(tarn_string *)element =
            (tarn_string){json_string_value(value), json_string_length(value)};
        return true;
    }
    if (type != TARN_STRING && json_is_integer(value))
        return store_integer(json_integer_value(value), type, element);
    double real = json_real_value(value);
    if (is_floating(type) && json_is_real(value))
        return check(tarn_convert(TARN_FLOAT64, &real, type, element, 1));
    return fail("its value is not %s", tarn_dtype_name(type));
}

/* The first map gives the keys' order. */
static bool store_maps(const json_t *maps, const tarn_port *port, char *keys, char *values) {
    json_t *first = json_array_get(maps, 0);
    for (size_t row = 0; row < json_array_size(maps); row++) {
        const json_t *map = json_array_get(maps, row);
        for (void *at = json_object_iter(first); at; at = json_object_iter_next(first, at)) {
            const char *key = json_object_iter_key(at);
            if ((row == 0 && !store_key(key, port->key_type, keys)) ||
                !store_value(json_object_get(map, key), port->type, values))
                return fail_in("key \"%.100s\"", key);
            keys += row == 0 ? tarn_dtype_size(port->key_type) : 0;
            values += tarn_dtype_size(port->type);
        }
    }
    return true;
}

static bool make_map(const json_t *maps, const tarn_port *port, bool single, tarn_value **map) {
    size_t rows = json_array_size(maps), count = json_object_size(json_array_get(maps, 0));
    for (size_t row = 0; row < rows; row++)
        if (!json_is_object(json_array_get(maps, row)) ||
            json_object_size(json_array_get(maps, row)) != count)
            return fail("item %zu is not an object with the same keys as the first", row);
    int64_t dims[] = {(int64_t)rows, (int64_t)count};
    char *key_data = allocate(count, sizeof(tarn_string));
    char *value_data = allocate(rows * count, sizeof(tarn_string));
    tarn_value *keys = NULL, *values = NULL;
    bool ok =
        store_maps(maps, port, key_data, value_data) &&
        check(tarn_tensor_create(port->key_type, dims + 1, 1, key_data, &keys)) &&
        check(tarn_tensor_create(port->type, dims + single, 2 - single, value_data, &values)) &&
        check(tarn_map_create(keys, values, map));
    tarn_value_free(values);
    tarn_value_free(keys);
    free(value_data);
    free(key_data);
    return ok;
}

bool map_decode(file_bytes file, const tarn_port *port, tarn_value **map) {
    bool single = port->kind == TARN_MAP || port->item_kind == TARN_MAP;
    json_error_t error;
    json_t *root = json_loadb(file.data, file.size, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        return fail("input \"%s\" needs JSON; line %d: %s", port->name, error.line, error.text);
    bool ok = json_is_object(root) == single ||
              fail("input \"%s\" needs a JSON %s", port->name, single ? "object" : "array");
    if (single)
        root = json_pack("[o]", root);
    ok = ok && make_map(root, port, single, map);
    json_decref(root);
    return ok;
}
