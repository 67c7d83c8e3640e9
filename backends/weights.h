/* Constants in the form that a kernel wants, made once and shared by a session's plans.
 *
 * If a packed form can be turned back, the constant's own memory is given up, so that the weight is
 * held once. It comes back when a new shape wants another form, or a kernel wants it as it is. */
#ifndef TARN_BACKENDS_WEIGHTS_H
#define TARN_BACKENDS_WEIGHTS_H

#include "graph/constants.h"

typedef struct weight_cache {
    pthread_mutex_t lock;
    region memory;
    map packed;
    constant_store *constants;
} weight_cache;

typedef struct packing {
    const tensor *source; /* a constant; it may be misaligned */
    /* With the source's address, these bytes must determine the result. Start them with something
     * that only this packer uses, and leave no padding uninitialised. */
    const void *format;
    size_t format_size;
    size_t bytes;
    tarn_status *(*pack)(const struct packing *p, void *target);
    void *context;
    /* If given, it writes all of the source again, exactly; and `pack` must not fail. */
    void (*unpack)(const void *format, const void *packed, void *source);
    /* Set for `pack` if the source is too much of the model to hold twice, even briefly. */
    large_constant *dwindling;
} packing;

void weight_cache_init(weight_cache *cache, constant_store *constants);
void weight_cache_free(weight_cache *cache);

/* Finds or makes the packed form, aligned to MEMORY_ALIGNMENT. A PLAN_CONSTANT, or any constant if
 * `cache` is NULL, is packed into `plan_memory`. */
TARN_MUST_USE tarn_status *weights_pack(weight_cache *cache, region *plan_memory, const packing *p,
                                        void **packed);

/* For `pack`, with `dwindling`: it has finished with the source's first `bytes`. */
void weights_consumed(const packing *p, size_t bytes);

/* The data of a float32 copy of a constant, which lasts as long and may be packed in its turn. */
TARN_MUST_USE tarn_status *weights_widen(weight_cache *cache, region *plan_memory, const tensor *t,
                                         void **data);

/* Makes a constant readable as it is, from now on. Takes any tensor, and a NULL cache. */
TARN_MUST_USE tarn_status *weights_pin(weight_cache *cache, const tensor *t);
TARN_MUST_USE tarn_status *weights_pin_all(weight_cache *cache);

/* Pins a constant, or points it at an aligned copy if it needs one. */
TARN_MUST_USE tarn_status *weights_align(weight_cache *cache, region *plan_memory, tensor *t);

#endif
