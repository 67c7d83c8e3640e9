/* Reference-counted tensors, sequences, optionals and maps: what crosses the public API and the
 * borders between a graph's segments. A value does not change once it is shared. */
#ifndef TARN_BASE_VALUE_H
#define TARN_BASE_VALUE_H

#include "base/memory.h"
#include "base/tensor.h"

#include <stdatomic.h>

struct tarn_value {
    atomic_size_t references;
    tarn_kind kind;
    /* Its data belongs to the caller or the model, so it must not leave a run as an output. */
    bool borrowed;
    /* Whose memory the data is in. Only runtime/ meets a value that is not on the CPU. */
    tarn_device device;
    void (*release_data)(void *data); /* NULL unless it owns memory on a device */
    /* Plain and aligned. In a container, only the type is set. */
    tensor tensor;
    char *text; /* the bytes of its strings, once it owns them */
    size_t item_count;
    tarn_value **items;
    /* If set, the items are the first of this sequence's, which holds their references. */
    tarn_value *store;
    size_t spare_items; /* the room after them */
};

/* The items of a TARN_MAP or TARN_MAP_ROWS. */
enum { MAP_KEYS, MAP_VALUES, MAP_ITEMS };

static inline bool kind_is_map(tarn_kind kind) {
    return kind == TARN_MAP || kind == TARN_MAP_ROWS;
}

/* A tensor with uninitialised data, or empty strings. Checks the shape. */
TARN_MUST_USE tarn_status *value_new_tensor(tarn_dtype type, const shape *s, tarn_value **value);

/* A borrowed tensor over `t`'s data. */
TARN_MUST_USE tarn_status *value_borrow(const tensor *t, tarn_value **value);

/* An owning, dense copy of plain tensor `t`. */
TARN_MUST_USE tarn_status *value_copy_tensor(const tensor *t, tarn_value **value);

/* A sequence or optional with `count` NULL items, each to be given a reference by the caller. */
TARN_MUST_USE tarn_status *value_new_container(tarn_kind kind, tarn_dtype type, size_t count,
                                               tarn_value **value);

/* A sequence with one more item, in amortised constant time. The two may share a store, so neither
 * may reach another thread without value_detach. The caller frees `*longer` even after an error. */
TARN_MUST_USE tarn_status *value_append(const tarn_value *sequence, tarn_value *item,
                                        tarn_value **longer);

/* Takes its own references. The values' rank decides the kind, and the shapes must agree. */
TARN_MUST_USE tarn_status *value_new_map(tarn_value *keys, tarn_value *values, tarn_value **map);

tarn_value *value_retain(tarn_value *value);

/* Hands one reference to the region. If this fails, it is dropped at once. */
TARN_MUST_USE tarn_status *value_free_with(region *r, tarn_value *value);

/* Makes a string tensor independent of wherever its strings point. Others are left alone. */
TARN_MUST_USE tarn_status *value_own_text(tarn_value *value);

/* Replaces `*value`, or parts of it, with copies until nothing in it is borrowed or shared. */
TARN_MUST_USE tarn_status *value_detach(tarn_value **value);

/* Calls memory_disown on all of a value that is leaving the library. */
void value_disown(tarn_value *value);

const char *kind_name(tarn_kind kind);

#endif
