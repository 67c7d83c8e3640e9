#include "base/map.h"

struct map_entry {
    const void *key;
    size_t key_size;
    void *item;
};

/* Seeded by the table's address, so a file cannot be made to collide in advance. */
static uint64_t hash(const map *m, const unsigned char *key, size_t size) {
    uint64_t h = (uintptr_t)m->entries + size;
    for (size_t i = 0; i < size; i += sizeof h) {
        uint64_t word = 0;
        if (size - i >= sizeof word)
            memcpy(&word, key + i, sizeof word);
        for (size_t k = i; size - i < sizeof word && k < size; k++)
            word = word << 8 | key[k];
        h ^= word;
        h = (h ^ h >> 32) * 0x9E3779B97F4A7C15u;
        h ^= h >> 29;
    }
    return h * 0xBF58476D1CE4E5B9u >> 24;
}

static struct map_entry *slot(const map *m, const void *key, size_t size) {
    for (uint64_t i = hash(m, key, size);; i++) {
        struct map_entry *entry = &m->entries[i & (m->capacity - 1)];
        if (!entry->key || (entry->key_size == size && !memcmp(entry->key, key, size)))
            return entry;
    }
}

void *map_get(const map *m, const void *key, size_t key_size) {
    return m->count ? slot(m, key, key_size)->item : NULL;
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
    if (2 * m->count >= m->capacity)
        TRY(grow(r, m));
    struct map_entry *entry = slot(m, key, key_size);
    m->count += !entry->key;
    *entry = (struct map_entry){key, key_size, item};
    return NULL;
}
