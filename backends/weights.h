/* Constants in the form that a kernel wants, made once and shared by a session's plans. */
#ifndef TARN_BACKENDS_WEIGHTS_H
#define TARN_BACKENDS_WEIGHTS_H

#include "base/map.h"
#include "graph/model.h"

#include <pthread.h>

typedef struct weight_cache {
    pthread_mutex_t lock;
    region memory;
    map packed;
    const model *model;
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
} packing;

void weight_cache_init(weight_cache *cache, const model *m);
void weight_cache_free(weight_cache *cache);

/* Finds or makes the packed form, aligned to MEMORY_ALIGNMENT, and gives the source's mapped pages
 * back. A PLAN_CONSTANT, or any constant if `cache` is NULL, is packed into `plan_memory`. */
TARN_MUST_USE tarn_status *weights_pack(weight_cache *cache, region *plan_memory, const packing *p,
                                        void **packed);

/* Points a misaligned constant at an aligned copy. */
TARN_MUST_USE tarn_status *weights_align(weight_cache *cache, region *plan_memory, tensor *t);

#endif
