#include "backends/cpu/support/value_parts.h"
#include "graph/ops/ml/features.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

/* The scores are shared, not copied, unless a vector must become a row. */
static tarn_status *evaluate_zip_map(evaluation *e) {
    const tensor *labels = e->node->params;
    tarn_value *scores = e->in[0], *keys;
    TRY(expect_rank(&scores->tensor, "the input", 1, 2));
    int64_t count = feature_count(&scores->tensor);
    REQUIRE(count == tensor_count(labels),
            "the input has %" PRId64 " scores, for %" PRId64 " labels", count,
            tensor_count(labels));
    if (scores->tensor.shape.rank == 1) {
        tensor row = scores->tensor;
        row.shape = (shape){2, {1, count}};
        TRY(value_copy_tensor(&row, &scores));
        TRY(value_free_with(e->memory, scores));
    }
    TRY(value_borrow(labels, &keys));
    TRY(value_free_with(e->memory, keys));
    return value_new_map(keys, scores, &e->out[0]);
}

static tarn_status *new_zeros(tarn_dtype type, int64_t rows, int64_t width, tarn_value **value) {
    TRY(value_new_tensor(type, &(shape){2, {rows, width}}, value));
    memset((*value)->tensor.data, 0, tensor_bytes(&(*value)->tensor));
    return NULL;
}

/* Maps that share their keys give a row each. */
static tarn_status *evaluate_dict_vectorizer(evaluation *e) {
    const vocabulary_params *p = e->node->params;
    if (!kind_is_map(e->in[0]->kind))
        return expect_kind(e->in[0], "the input", TARN_MAP);
    const tensor *keys = &e->in[0]->items[MAP_KEYS]->tensor;
    const tensor *values = &e->in[0]->items[MAP_VALUES]->tensor;
    int64_t rows = feature_rows(values), width = tensor_count(&p->words), storage;
    TRY(expect_same_type(keys, "each key", &p->words));
    TRY(new_zeros(values->type, rows, width, &e->out[0]));
    const tensor *y = &e->out[0]->tensor;
    size_t size = tarn_dtype_size(y->type);
    for (int64_t k = 0, count = tensor_count(keys); k < count; k++) {
        int64_t column = vocabulary_find(p, label_key(keys, k, &storage));
        for (int64_t row = 0; column >= 0 && row < rows; row++)
            memcpy(tensor_at(y, row * width + column), tensor_at(values, row * count + k), size);
    }
    /* A word that is listed more than once has its value only in its last place so far. */
    for (int64_t column = 0; (int64_t)p->index.count < width && column < width; column++) {
        int64_t last = vocabulary_find(p, label_key(&p->words, column, &storage));
        for (int64_t row = 0; last != column && row < rows; row++)
            memcpy(tensor_at(y, row * width + column), tensor_at(y, row * width + last), size);
    }
    return value_own_text(e->out[0]);
}

/* ---- CastMap ---- */

typedef struct entry {
    int64_t key, position;
} entry;

static int by_key(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->position > b->position) - (a->position < b->position);
}

static tarn_status *cast_entry(region *r, const tensor *values, int64_t from, const tensor *y,
                               int64_t to) {
    if (values->type != TARN_STRING && y->type != TARN_STRING) {
        store_real(y->type, y->data, to, tensor_real(values, from));
        return NULL;
    }
    if (values->type != TARN_STRING) {
        const char *text = region_printf(r, "%f", tensor_real(values, from));
        if (!text)
            return out_of_memory();
        ((tarn_string *)y->data)[to] = (tarn_string){text, strlen(text)};
        return NULL;
    }
    tarn_string given = ((const tarn_string *)values->data)[from];
    if (y->type == TARN_STRING) {
        ((tarn_string *)y->data)[to] = given;
        return NULL;
    }
    char *text = region_text(r, given.size ? given.data : "", given.size), *end;
    if (!text)
        return out_of_memory();
    if (y->type == TARN_INT64)
        ((int64_t *)y->data)[to] = strtoll(text, &end, 10);
    else
        ((float *)y->data)[to] = strtof(text, &end);
    return end > text ? NULL : fail(TARN_INVALID_ARGUMENT, "\"%.40s\" is not a number", text);
}

static tarn_status *cast_entries(evaluation *e, const tensor *keys, const tensor *values) {
    const cast_map_params *p = e->node->params;
    int64_t count = tensor_count(keys), width = p->by_key ? p->width : count;
    entry *entries;
    NEW(e->memory, entries, (size_t)count);
    bool is_sorted = true;
    for (int64_t i = 0; i < count; i++) {
        entries[i] = (entry){tensor_integer(keys, i), i};
        is_sorted &= !i || entries[i - 1].key <= entries[i].key;
    }
    if (!is_sorted)
        qsort(entries, (size_t)count, sizeof *entries, by_key);
    TRY(new_zeros(p->to, 1, width, &e->out[0]));
    const tensor *y = &e->out[0]->tensor;
    for (int64_t i = 0; p->to == TARN_STRING && i < width; i++)
        ((tarn_string *)y->data)[i] = (tarn_string){"0.f", 3}; /* ONNX Runtime's filler */
    for (int64_t i = 0; i < count; i++) {
        int64_t column = p->by_key ? entries[i].key : i;
        if (column < 0)
            return fail(TARN_INVALID_ARGUMENT, "key %" PRId64 " is negative", column);
        if (column < width)
            TRY(cast_entry(e->memory, values, entries[i].position, y, column));
    }
    return value_own_text(e->out[0]);
}

static tarn_status *evaluate_cast_map(evaluation *e) {
    TRY(expect_kind(e->in[0], "the input", TARN_MAP));
    const tensor *keys = &e->in[0]->items[MAP_KEYS]->tensor;
    const tensor *values = &e->in[0]->items[MAP_VALUES]->tensor;
    TRY(expect_type(keys, "each key", TYPE(INT64)));
    TRY(expect_type(values, "each value", TYPE(FLOAT32) | TYPE(STRING)));
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return out_of_memory();
    locale_t callers = uselocale(plain);
    tarn_status *status = cast_entries(e, keys, values);
    uselocale(callers);
    freelocale(plain);
    return status;
}

const kernel portable_ml_map_kernels[] = {
    {"ZipMap", .evaluate = evaluate_zip_map},
    {"DictVectorizer", .evaluate = evaluate_dict_vectorizer},
    {"CastMap", .evaluate = evaluate_cast_map},
    {0},
};
