/* The public face of values: argument checks and accessors. */
#include "base/value.h"

#include <string.h>

static tarn_status *describe(tarn_dtype type, const int64_t *dims, size_t rank, tarn_value **result,
                             tensor *t) {
    if (!result || (rank && !dims))
        return fail(TARN_INVALID_ARGUMENT, "the dimensions or the result pointer are NULL");
    if (!dtype_in(type, TYPES_ALL))
        return fail(TARN_INVALID_ARGUMENT, "%d is not an element type", (int)type);
    for (size_t a = 0; a < rank && a < MAX_RANK; a++) {
        if (dims[a] < 0)
            return fail(TARN_INVALID_ARGUMENT, "dimension %zu is negative", a);
    }
    t->type = type;
    return shape_from(dims, rank, &t->shape);
}

tarn_status *tarn_tensor_create(tarn_dtype type, const int64_t *dims, size_t rank, const void *data,
                                tarn_value **result) {
    tensor t = {.data = (void *)data};
    TRY(describe(type, dims, rank, result, &t));
    if (data)
        return value_copy_tensor(&t, result);
    TRY(value_new_tensor(type, &t.shape, result));
    memset((*result)->tensor.data, 0, tensor_bytes(&t));
    return NULL;
}

tarn_status *tarn_tensor_wrap(tarn_dtype type, const int64_t *dims, size_t rank, void *data,
                              tarn_value **result) {
    tensor t = {.data = data};
    TRY(describe(type, dims, rank, result, &t));
    if (!data && tensor_count(&t))
        return fail(TARN_INVALID_ARGUMENT, "the tensor's data is NULL");
    if (!tensor_aligned(&t))
        return fail(TARN_INVALID_ARGUMENT, "%s data must be aligned to %zu bytes",
                    tarn_dtype_name(type), dtype_alignment(type));
    return value_borrow(&t, result);
}

tarn_status *tarn_cache_wrap(tarn_dtype type, const int64_t *dims, size_t rank, void *data,
                             int64_t rows, tarn_value **cache) {
    int64_t capacity = dims && rank >= 2 && rank <= MAX_RANK ? dims[rank - 2] : 0;
    if (type == TARN_STRING || capacity < 1 || capacity > INT32_MAX)
        return fail(TARN_INVALID_ARGUMENT,
                    "a cache holds numbers, and its last axis but one has room for 1 to %d rows",
                    INT32_MAX);
    if (rows < 0 || rows > capacity)
        return fail(TARN_INVALID_ARGUMENT,
                    "a cache with room for %" PRId64 " rows cannot hold %" PRId64, capacity, rows);
    TRY(tarn_tensor_wrap(type, dims, rank, data, cache));
    (*cache)->tensor.capacity = (int32_t)capacity;
    (*cache)->tensor.shape.dims[rank - 2] = rows;
    return NULL;
}

static tarn_status *check_item(const tarn_value *item) {
    if (item && (item->tensor.capacity || item->device))
        return fail(TARN_INVALID_ARGUMENT, "%s cannot be put in another value",
                    item->device ? "a tensor on a GPU" : "a cache");
    return NULL;
}

tarn_status *tarn_sequence_create(tarn_dtype type, tarn_value *const *items, size_t count,
                                  tarn_value **sequence) {
    if (!sequence || (count && !items))
        return fail(TARN_INVALID_ARGUMENT, "the items or the result pointer are NULL");
    if (type != TARN_UNDEFINED && !dtype_in(type, TYPES_ALL))
        return fail(TARN_INVALID_ARGUMENT, "%d is not an element type", (int)type);
    for (size_t i = 0; i < count; i++) {
        if (!items[i] || items[i]->kind != TARN_TENSOR || items[i]->tensor.type != type)
            return fail(TARN_INVALID_ARGUMENT, "item %zu is not a tensor of %s", i,
                        tarn_dtype_name(type));
        TRY(check_item(items[i]));
    }
    TRY(value_new_container(TARN_SEQUENCE, type, count, sequence));
    for (size_t i = 0; i < count; i++)
        (*sequence)->items[i] = value_retain(items[i]);
    return NULL;
}

tarn_status *tarn_optional_create(tarn_value *item, tarn_value **optional) {
    if (!optional)
        return fail(TARN_INVALID_ARGUMENT, "the result pointer is NULL");
    if (item && item->kind == TARN_OPTIONAL)
        return fail(TARN_INVALID_ARGUMENT, "an optional cannot hold an optional");
    TRY(check_item(item));
    TRY(value_new_container(TARN_OPTIONAL, tarn_value_dtype(item), item ? 1 : 0, optional));
    if (item)
        (*optional)->items[0] = value_retain(item);
    return NULL;
}

tarn_kind tarn_value_kind(const tarn_value *value) {
    return value ? value->kind : TARN_TENSOR;
}

tarn_dtype tarn_value_dtype(const tarn_value *value) {
    return value ? value->tensor.type : TARN_UNDEFINED;
}

size_t tarn_value_item_count(const tarn_value *value) {
    return value && !kind_is_map(value->kind) ? value->item_count : 0;
}

tarn_value *tarn_value_item(const tarn_value *value, size_t index) {
    return index < tarn_value_item_count(value) ? value->items[index] : NULL;
}

static bool is_tensor(const tarn_value *value) {
    return value && value->kind == TARN_TENSOR;
}

tarn_status *tarn_map_create(tarn_value *keys, tarn_value *values, tarn_value **map) {
    if (!map || !is_tensor(keys) || !is_tensor(values))
        return fail(TARN_INVALID_ARGUMENT,
                    "the keys or the values are not a tensor, or the result pointer is NULL");
    const shape *k = &keys->tensor.shape, *v = &values->tensor.shape;
    if (k->rank != 1 || !dtype_in(keys->tensor.type, TYPES_INTEGER | TYPE(STRING)))
        return fail(TARN_INVALID_ARGUMENT,
                    "the keys are %s %s; expected a vector of integers or strings",
                    tarn_dtype_name(keys->tensor.type), shape_format(k).text);
    if (v->rank < 1 || v->rank > 2 || v->dims[v->rank - 1] != k->dims[0])
        return fail(TARN_INVALID_ARGUMENT, "the values have shape %s, for %" PRId64 " keys",
                    shape_format(v).text, k->dims[0]);
    TRY(check_item(keys));
    TRY(check_item(values));
    return value_new_map(keys, values, map);
}

tarn_value *tarn_map_keys(const tarn_value *map) {
    return map && kind_is_map(map->kind) ? map->items[MAP_KEYS] : NULL;
}

tarn_value *tarn_map_values(const tarn_value *map) {
    return map && kind_is_map(map->kind) ? map->items[MAP_VALUES] : NULL;
}

size_t tarn_tensor_rank(const tarn_value *value) {
    return is_tensor(value) ? (size_t)value->tensor.shape.rank : 0;
}

const int64_t *tarn_tensor_dims(const tarn_value *value) {
    return is_tensor(value) ? value->tensor.shape.dims : NULL;
}

size_t tarn_tensor_count(const tarn_value *value) {
    return is_tensor(value) ? (size_t)tensor_count(&value->tensor) : 0;
}

void *tarn_tensor_data(const tarn_value *value) {
    return is_tensor(value) ? value->tensor.data : NULL;
}

tarn_device tarn_tensor_device(const tarn_value *value) {
    return value ? value->device : TARN_DEVICE_CPU;
}
