#include "base/map.h"

enum { SPARSE_CAPACITY = 1 << 12 };

struct map_entry {
    const void *key;
    size_t key_size;
    uint64_t start; /* which is all of a short key */
    void *item;
};

/* Up to eight bytes. */
static inline uint64_t first_word(const unsigned char *key, size_t size) {
    uint64_t word = 0;
    if (size >= sizeof word)
        memcpy(&word, key, sizeof word);
    for (size_t i = 0; size < sizeof word && i < size; i++)
        word = word << 8 | key[i];
    return word;
}

static inline uint64_t mix(uint64_t h) {
    h = (h ^ h >> 32) * 0x9E3779B97F4A7C15u;
    return (h ^ h >> 29) * 0xBF58476D1CE4E5B9u;
}

/* The hash is seeded by the table's address, so a file cannot be made to collide in advance. */
static inline __attribute__((always_inline)) struct map_entry *
slot(const map *m, const unsigned char *key, size_t size) {
    uint64_t start = first_word(key, size), hash = mix(((uintptr_t)m->entries + size) ^ start);
    for (size_t i = sizeof start; i < size; i += sizeof start)
        hash = mix(hash ^ first_word(key + i, size - i));
    for (uint64_t i = hash >> 24;; i++) {
        struct map_entry *entry = &m->entries[i & (m->capacity - 1)];
        if (!entry->key || (entry->start == start && entry->key_size == size &&
                            (size <= sizeof start || !memcmp(entry->key, key, size))))
            return entry;
    }
}

void *map_get(const map *m, const void *key, size_t key_size) {
    if (!m->count)
        return NULL;
    /* Numbers get a copy of the search that is compiled for their size. */
    return (key_size == sizeof(uint64_t) ? slot(m, key, sizeof(uint64_t)) : slot(m, key, key_size))
        ->item;
}

static tarn_status *grow(region *r, map *m) {
    map larger = {.count = m->count, .capacity = m->capacity ? 4 * m->capacity : 16};
    NEW(r, larger.entries, larger.capacity);
    for (size_t i = 0; i < m->capacity; i++) {
        if (m->entries[i].key)
            *slot(&larger, m->entries[i].key, m->entries[i].key_size) = m->entries[i];
    }
    *m = larger;
    return NULL;
}

tarn_status *map_put(region *r, map *m, const void *key, size_t key_size, void *item) {
    /* Each collision is a mispredicted branch, so a table that fits in cache is kept sparse. */
    if ((m->capacity > 16 && m->capacity <= SPARSE_CAPACITY ? 8 : 2) * m->count >= m->capacity)
        TRY(grow(r, m));
    struct map_entry *entry = slot(m, key, key_size);
    m->count += !entry->key;
    *entry = (struct map_entry){key, key_size, first_word(key, key_size), item};
    return NULL;
}
