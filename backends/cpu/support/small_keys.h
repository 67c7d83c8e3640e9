/* Categories are mostly small integers, which a table finds faster than a hash. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SMALL_KEYS_H
#define TARN_BACKENDS_CPU_SUPPORT_SMALL_KEYS_H

#include "backends/backend.h"
#include "graph/ops/ml/ml.h"

enum { LEAST_SMALL_KEY = -1024, SMALL_KEYS = 4096 };

/* A kernel's `prepare`. If input 0 is int64, and long enough to repay it, the step's state becomes
 * what `labels` holds for each small key. */
static inline tarn_status *tabulate_small_keys(prepare_context *context, step *s,
                                               const map *labels) {
    const void **table;
    if (s->call.in[0].type != TARN_INT64 || tensor_count(s->call.in) < SMALL_KEYS)
        return NULL;
    NEW(context->memory, table, SMALL_KEYS);
    for (int64_t key = LEAST_SMALL_KEY; key < LEAST_SMALL_KEY + SMALL_KEYS; key++)
        table[key - LEAST_SMALL_KEY] = map_get(labels, &key, sizeof key);
    s->state = (void *)table;
    return NULL;
}

/* What `labels` holds for element `i` of input 0. */
static inline const void *find_label(const step *s, const map *labels, int64_t i) {
    uint64_t place =
        s->state ? ((const uint64_t *)s->call.in[0].data)[i] - LEAST_SMALL_KEY : SMALL_KEYS;
    if (place < SMALL_KEYS)
        return ((const void *const *)s->state)[place];
    int64_t storage;
    tarn_string key = label_key(s->call.in, i, &storage);
    return map_get(labels, key.data, key.size);
}

#endif
