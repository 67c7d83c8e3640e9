#include "backends/cpu/support/value_parts.h"

tarn_status *expect_kind(const tarn_value *v, const char *what, tarn_kind kind) {
    REQUIRE(!v || v->kind == kind, "%s is %s; expected %s", what, kind_name(v->kind),
            kind_name(kind));
    return NULL;
}

tarn_status *tensor_input(const evaluation *e, int index, const char *what, type_set types,
                          tensor *t) {
    TRY(expect_kind(e->in[index], what, TARN_TENSOR));
    *t = e->in[index] ? e->in[index]->tensor : (tensor){0};
    return expect_type(t, what, types);
}

tarn_status *read_single(const tarn_value *v, const char *what, type_set types, int64_t *result) {
    if (!v)
        return NULL;
    TRY(expect_kind(v, what, TARN_TENSOR));
    TRY(expect_type(&v->tensor, what, types));
    TRY(expect_scalar(&v->tensor, what));
    *result = tensor_integer(&v->tensor, 0);
    return NULL;
}

tarn_status *value_new_scalar(tarn_dtype type, int64_t number, tarn_value **value) {
    TRY(value_new_tensor(type, &(shape){0}, value));
    store_integer(type, (*value)->tensor.data, 0, number);
    return NULL;
}

tarn_status *value_new_sequence(tarn_dtype type, tarn_value *const *items, size_t count,
                                tarn_value **sequence) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(items[i], "item %zu is missing", i);
        TRY(expect_kind(items[i], "an item", TARN_TENSOR));
        TRY(expect_type(&items[i]->tensor, "an item", (type_set)1 << type));
    }
    TRY(value_new_container(TARN_SEQUENCE, type, count, sequence));
    for (size_t i = 0; i < count; i++)
        (*sequence)->items[i] = value_retain(items[i]);
    return NULL;
}

static void free_values(void *object) {
    list *values = object;
    for (size_t i = 0; i < values->count; i++)
        tarn_value_free(values->items[i]);
    memory_free(values->items);
}

tarn_status *value_list(region *r, size_t count, list **values) {
    NEW(r, *values, 1);
    TRY(region_defer(r, free_values, *values));
    return value_list_grow(*values, count);
}

/* The items are not in the region, which would free newer ones before it calls free_values. */
tarn_status *value_list_grow(list *values, size_t count) {
    if (count > MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "%zu items are past the limit of 2^40", count);
    if (count > values->capacity) {
        size_t capacity = count + values->capacity;
        void **items = memory_alloc(capacity * sizeof *items);
        if (!items)
            return cannot_allocate(capacity * sizeof *items);
        for (size_t i = 0; i < values->count; i++)
            items[i] = values->items[i];
        memory_free(values->items);
        values->items = items;
        values->capacity = capacity;
    }
    while (values->count < count)
        values->items[values->count++] = NULL;
    return NULL;
}

/* Gives `value` to the caller once it owns its strings. */
static tarn_status *finish(tarn_value *value, tarn_value **result) {
    tarn_status *status = value_own_text(value);
    if (status)
        tarn_value_free(value);
    else
        *result = value;
    return status;
}

tarn_status *value_slice(const tensor *t, int axis, int64_t begin, int64_t length, bool drop_axis,
                         tarn_value **part) {
    shape s = {0};
    for (int a = 0; a < t->shape.rank; a++) {
        if (a != axis || !drop_axis)
            s.dims[s.rank++] = a == axis ? length : t->shape.dims[a];
    }
    tarn_value *v;
    TRY(value_new_tensor(t->type, &s, &v));
    int64_t inner = shape_span(&t->shape, axis + 1, t->shape.rank), run = length * inner;
    int64_t rows = run ? shape_span(&t->shape, 0, axis) : 0;
    for (int64_t row = 0; row < rows; row++)
        memcpy(tensor_at(&v->tensor, row * run),
               tensor_at(t, (row * t->shape.dims[axis] + begin) * inner),
               (size_t)run * tarn_dtype_size(t->type));
    return finish(v, part);
}

static int64_t item_length(const tarn_value *item, int axis, bool new_axis) {
    return new_axis || !item ? 1 : item->tensor.shape.dims[axis];
}

static tarn_status *joined_shape(tarn_value *const *items, size_t count, int axis, bool new_axis,
                                 const tensor *first, shape *whole) {
    int64_t total = 0;
    bool overflow = false;
    for (size_t i = 0; i < count; i++) {
        const tensor *t = items[i] ? &items[i]->tensor : first;
        shape expected = first->shape;
        if (!new_axis)
            expected.dims[axis] = t->shape.dims[axis];
        TRY(expect_kind(items[i], "an item", TARN_TENSOR));
        TRY(expect_same_type(t, "a later item", first));
        REQUIRE(shape_equal(&t->shape, &expected), "cannot join items of shapes %s and %s",
                shape_format(&first->shape).text, shape_format(&t->shape).text);
        total = checked_add(total, item_length(items[i], axis, new_axis), &overflow);
    }
    REQUIRE(!overflow, "the output size overflows");
    whole->rank = first->shape.rank + new_axis;
    for (int a = 0; a < whole->rank; a++)
        whole->dims[a] = a == axis ? total : first->shape.dims[a - (new_axis && a > axis)];
    return NULL;
}

tarn_status *value_join(tarn_value *const *items, size_t count, int64_t axis, bool new_axis,
                        const tensor *fallback, tarn_value **whole) {
    const tensor *first = NULL;
    for (size_t i = 0; i < count && !first; i++)
        first = items[i] ? &items[i]->tensor : NULL;
    REQUIRE(first || tensor_present(fallback), "there are no items, and no declared type for them");
    first = first ? first : fallback;
    TRY(check_rank(first->shape.rank + new_axis));
    TRY(resolve_axis(&axis, first->shape.rank + new_axis));
    shape s = {0};
    TRY(joined_shape(items, count, (int)axis, new_axis, first, &s));
    tarn_value *v;
    TRY(value_new_tensor(first->type, &s, &v));
    int64_t rows = shape_count(&s) ? shape_span(&s, 0, (int)axis) : 0;
    size_t inner = (size_t)shape_span(&s, (int)axis + 1, s.rank) * tarn_dtype_size(first->type);
    char *to = v->tensor.data;
    for (int64_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < count; i++) {
            size_t run = inner * (size_t)item_length(items[i], (int)axis, new_axis);
            if (items[i])
                memcpy(to, (char *)items[i]->tensor.data + (size_t)row * run, run);
            else
                memset(to, 0, run);
            to += run;
        }
    }
    return finish(v, whole);
}
