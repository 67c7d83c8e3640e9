/* A hash table from byte strings to pointers, in a region. Zero-initialise to start. */
#ifndef TARN_BASE_MAP_H
#define TARN_BASE_MAP_H

#include "base/memory.h"

#include <string.h>

typedef struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
} map;

/* NULL if the key is absent. */
void *map_get(const map *m, const void *key, size_t key_size);

/* Adds or replaces. The key is not copied, and must outlive the map. */
TARN_MUST_USE tarn_status *map_put(region *r, map *m, const void *key, size_t key_size, void *item);

static inline void *map_get_name(const map *m, const char *name) {
    return map_get(m, name, strlen(name));
}

static inline tarn_status *map_put_name(region *r, map *m, const char *name, void *item) {
    return map_put(r, m, name, strlen(name), item);
}

#endif
