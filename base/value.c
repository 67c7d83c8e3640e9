#include "base/value.h"

#include <string.h>

/* The data or the items follow the header, in one allocation. */
static tarn_status *allocate(tarn_kind kind, size_t payload, tarn_value **value, void **data) {
    size_t header = (size_t)round_up(sizeof(tarn_value), MEMORY_ALIGNMENT);
    tarn_value *v = memory_alloc(header + payload);
    if (!v)
        return cannot_allocate(header + payload);
    memset(v, 0, sizeof *v);
    atomic_init(&v->references, 1);
    v->kind = kind;
    *data = (char *)v + header;
    *value = v;
    return NULL;
}

tarn_status *value_new_tensor(tarn_dtype type, const shape *s, tarn_value **value) {
    TRY(shape_check(s));
    tensor t = {.type = type, .shape = *s};
    TRY(allocate(TARN_TENSOR, tensor_bytes(&t), value, &t.data));
    if (type == TARN_STRING)
        memset(t.data, 0, tensor_bytes(&t));
    (*value)->tensor = t;
    return NULL;
}

tarn_status *value_borrow(const tensor *t, tarn_value **value) {
    void *unused;
    TRY(allocate(TARN_TENSOR, 0, value, &unused));
    /* Empty tensors too get an address, so that kernels may pass it to memcpy. */
    (*value)->tensor = (tensor){.type = t->type,
                                .capacity = t->capacity,
                                .shape = t->shape,
                                .data = t->data ? t->data : unused};
    (*value)->borrowed = true;
    return NULL;
}

tarn_status *value_copy_tensor(const tensor *t, tarn_value **value) {
    tarn_value *copy;
    TRY(value_new_tensor(t->type, &t->shape, &copy));
    tensor_copy_rows(&copy->tensor, t);
    tarn_status *status = value_own_text(copy);
    if (status)
        tarn_value_free(copy);
    else
        *value = copy;
    return status;
}

tarn_status *value_new_container(tarn_kind kind, tarn_dtype type, size_t count,
                                 tarn_value **value) {
    if (count > MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "%zu items are past the limit of 2^40", count);
    void *items;
    TRY(allocate(kind, count * sizeof(tarn_value *), value, &items));
    (*value)->tensor.type = type;
    (*value)->item_count = count;
    (*value)->items = memset(items, 0, count * sizeof(tarn_value *));
    return NULL;
}

tarn_status *value_append(const tarn_value *sequence, tarn_value *item, tarn_value **longer) {
    size_t count = sequence->item_count;
    tarn_value *store = sequence->store;
    TRY(value_new_container(TARN_SEQUENCE, item->tensor.type, 0, longer));
    /* The next place is free only for the first sequence that asks for it. */
    if (store && store->item_count == count && store->spare_items) {
        value_retain(store);
    } else {
        TRY(value_new_container(TARN_SEQUENCE, item->tensor.type, 2 * count + 1, &store));
        for (size_t i = 0; i < count; i++)
            store->items[i] = value_retain(sequence->items[i]);
        store->spare_items = count + 1;
    }
    store->items[count] = value_retain(item);
    store->spare_items--;
    (*longer)->item_count = store->item_count = count + 1;
    (*longer)->items = store->items;
    (*longer)->store = store;
    return NULL;
}

tarn_status *value_new_map(tarn_value *keys, tarn_value *values, tarn_value **map) {
    tarn_kind kind = values->tensor.shape.rank == 1 ? TARN_MAP : TARN_MAP_ROWS;
    TRY(value_new_container(kind, values->tensor.type, MAP_ITEMS, map));
    (*map)->items[MAP_KEYS] = value_retain(keys);
    (*map)->items[MAP_VALUES] = value_retain(values);
    return NULL;
}

tarn_value *value_retain(tarn_value *value) {
    atomic_fetch_add_explicit(&value->references, 1, memory_order_relaxed);
    return value;
}

void tarn_value_free(tarn_value *value) {
    if (!value || atomic_fetch_sub_explicit(&value->references, 1, memory_order_acq_rel) != 1)
        return;
    for (size_t i = 0; !value->store && i < value->item_count; i++)
        tarn_value_free(value->items[i]);
    tarn_value_free(value->store);
    if (value->release_data)
        value->release_data(value->tensor.data);
    memory_free(value->text);
    memory_free(value);
}

static void free_value(void *value) {
    tarn_value_free(value);
}

tarn_status *value_free_with(region *r, tarn_value *value) {
    return region_defer(r, free_value, value);
}

tarn_status *value_own_text(tarn_value *value) {
    if (value->kind != TARN_TENSOR || value->tensor.type != TARN_STRING)
        return NULL;
    tarn_string *strings = value->tensor.data;
    int64_t count = tensor_count(&value->tensor);
    size_t size = 0;
    for (int64_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(size, strings[i].size, &size))
            return out_of_memory();
    }
    char *text = memory_alloc(size), *next = text;
    if (!text)
        return cannot_allocate(size);
    for (int64_t i = 0; i < count; i++) {
        if (strings[i].size)
            memcpy(next, strings[i].data, strings[i].size);
        strings[i].data = next;
        next += strings[i].size;
    }
    memory_free(value->text);
    value->text = text;
    return NULL;
}

static tarn_status *shallow_copy(const tarn_value *value, tarn_value **copy) {
    if (value->kind == TARN_TENSOR)
        return value_copy_tensor(&value->tensor, copy);
    TRY(value_new_container(value->kind, value->tensor.type, value->item_count, copy));
    for (size_t i = 0; i < value->item_count; i++)
        (*copy)->items[i] = value_retain(value->items[i]);
    return NULL;
}

tarn_status *value_detach(tarn_value **value) {
    if ((*value)->borrowed || (*value)->store || atomic_load(&(*value)->references) > 1) {
        tarn_value *copy;
        TRY(shallow_copy(*value, &copy));
        tarn_value_free(*value);
        *value = copy;
    }
    for (size_t i = 0; i < (*value)->item_count; i++)
        TRY(value_detach(&(*value)->items[i]));
    return NULL;
}

void value_disown(tarn_value *value) {
    for (size_t i = 0; i < value->item_count; i++)
        value_disown(value->items[i]);
    memory_disown(value->text);
    memory_disown(value);
}

const char *kind_name(tarn_kind kind) {
    static const char *const names[] = {"a tensor", "a sequence", "an optional", "a map",
                                        "a sequence of maps"};
    return names[kind];
}
