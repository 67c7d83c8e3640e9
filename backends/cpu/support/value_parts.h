/* For kernels that `evaluate`: checking values, cutting them up and joining them. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_VALUE_PARTS_H
#define TARN_BACKENDS_CPU_SUPPORT_VALUE_PARTS_H

#include "backends/backend.h"

/* An input that is left out passes. */
TARN_MUST_USE tarn_status *expect_kind(const tarn_value *v, const char *what, tarn_kind kind);

/* Describes input `index`, which is not present if it is left out. */
TARN_MUST_USE tarn_status *tensor_input(const evaluation *e, int index, const char *what,
                                        type_set types, tensor *t);

/* Reads a tensor of one element. `result` stays as it is if `v` is NULL. */
TARN_MUST_USE tarn_status *read_single(const tarn_value *v, const char *what, type_set types,
                                       int64_t *result);

TARN_MUST_USE tarn_status *value_new_scalar(tarn_dtype type, int64_t number, tarn_value **value);

/* A sequence with a new reference to each item, all of which must be tensors of `type`. */
TARN_MUST_USE tarn_status *value_new_sequence(tarn_dtype type, tarn_value *const *items,
                                              size_t count, tarn_value **sequence);

/* A list of `count` NULL values, which may grow. Freeing `r` frees those that it then holds. */
TARN_MUST_USE tarn_status *value_list(region *r, size_t count, list **values);

/* Appends NULL values to such a list until it has `count`. */
TARN_MUST_USE tarn_status *value_list_grow(list *values, size_t count);

static inline tarn_value **values_of(const list *values) {
    return (tarn_value **)values->items;
}

/* Frees what `*slot` holds, and gives it `value`'s reference. */
static inline void value_replace(tarn_value **slot, tarn_value *value) {
    tarn_value_free(*slot);
    *slot = value;
}

/* Copies `length` positions of an axis. With `drop_axis`, that is 1 and the axis goes. */
TARN_MUST_USE tarn_status *value_slice(const tensor *t, int axis, int64_t begin, int64_t length,
                                       bool drop_axis, tarn_value **part);

/* Joins tensors along an axis, which may be negative, or along a new one. Along a new one, a
 * NULL item stands for zeros. `fallback` gives the type and shape of an item if there is none to
 * ask. */
TARN_MUST_USE tarn_status *value_join(tarn_value *const *items, size_t count, int64_t axis,
                                      bool new_axis, const tensor *fallback, tarn_value **whole);

#endif
