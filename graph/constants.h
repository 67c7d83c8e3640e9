/* The memory behind a model's constants.
 *
 * Each large one has an allocation of its own, so that it can go as soon as it has been folded into
 * another constant, or packed for a kernel. A session then holds each weight once. */
#ifndef TARN_GRAPH_CONSTANTS_H
#define TARN_GRAPH_CONSTANTS_H

#include "base/file.h"
#include "base/map.h"
#include "base/tensor.h"

#include <pthread.h>

typedef struct large_constant {
    void *data;
    size_t bytes;
    bool mapped; /* it lies in a file, so its pages come back whenever they are read */
    bool freed;
    int holders; /* the edges and attributes that point to it */
    /* Something reads it as it is, so it stays after it has been packed. */
    bool pinned;
    /* These two are for backends/weights.c. */
    bool discarded;
    const struct packed_weight *recoverable_from;
} large_constant;

typedef struct constant_store {
    pthread_mutex_t lock; /* guards the next four */
    region memory;
    map by_address;
    list large; /* only an import or a packing adds to it */
    size_t large_bytes;
    bool in_place;  /* constants stay in the mapped file, or in the caller's memory */
    bool keeps_all; /* the model may be imported again, so none is freed or changed */
} constant_store;

void constants_init(constant_store *store, bool in_place);
void constants_free(constant_store *store);

/* Uninitialised, and aligned for any element type. Nothing holds it yet. */
TARN_MUST_USE tarn_status *constants_allocate(constant_store *store, size_t bytes, void **data);

/* The same, filled from the file. With `in_place` it may be the file's own, misaligned bytes. */
TARN_MUST_USE tarn_status *constants_read(constant_store *store, const file *f, size_t offset,
                                          size_t bytes, void **data);

/* NULL for a tensor that is small, or is not the store's. */
large_constant *constants_find(constant_store *store, const tensor *t);

size_t constants_large_bytes(constant_store *store);

/* These three are for loading, before anything has been packed. The last holder to let go frees a
 * constant. One that is unshared is aligned, and may be changed. */
void constants_hold(constant_store *store, const tensor *t);
void constants_let_go(constant_store *store, const tensor *t);
TARN_MUST_USE tarn_status *constants_unshare(constant_store *store, tensor *t);

#endif
