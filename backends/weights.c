#include "backends/weights.h"

#include "base/fork.h"
#include "base/pages.h"

/* A weight dwindles if it is at least this large, and this share of all. */
enum { DWINDLING_BYTES = SEPARATE_ALLOCATIONS ? 1024 : 16 << 20, DWINDLING_SHARE = 5 };

typedef struct packed_weight {
    void *data;
    void (*unpack)(const void *format, const void *packed, void *source);
    const void *format;
} packed_weight;

void weight_cache_init(weight_cache *cache, constant_store *constants) {
    *cache = (weight_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .constants = constants};
}

void weight_cache_free(weight_cache *cache) {
    region_free(&cache->memory);
    pthread_mutex_destroy(&cache->lock);
}

static tarn_status *recover(large_constant *c) {
    if (!c || !c->discarded)
        return NULL;
    if (!memory_own(c->data))
        return cannot_allocate(c->bytes);
    pages_revive(c->data, c->bytes);
    c->recoverable_from->unpack(c->recoverable_from->format, c->recoverable_from->data, c->data);
    c->discarded = false;
    return NULL;
}

static void discard_start(large_constant *c, size_t bytes) {
    if (c->mapped)
        file_release_pages(c->data, bytes);
    else
        pages_discard(c->data, bytes);
}

void weights_consumed(const packing *p, size_t bytes) {
    discard_start(p->dwindling, bytes);
}

static tarn_status *make(region *r, const packing *p, void **packed) {
    TRY(region_buffer(r, p->bytes, packed));
    return p->pack(p, *packed);
}

static tarn_status *make_shared(weight_cache *cache, packing p, packed_weight *made) {
    large_constant *c = constants_find(cache->constants, p.source);
    TRY(recover(c));
    bool goes = c && !c->pinned && (c->mapped || p.unpack || c->recoverable_from);
    if (!goes)
        return make(&cache->memory, &p, &made->data);
    if (p.unpack && c->bytes >= DWINDLING_BYTES &&
        c->bytes * DWINDLING_SHARE >= constants_large_bytes(cache->constants))
        p.dwindling = c;
    /* The two are never both whole for long, so only one counts against the session's limit. */
    if (!c->mapped)
        memory_disown(c->data);
    tarn_status *status = make(&cache->memory, &p, &made->data);
    if (status) {
        (void)(c->mapped || memory_own(c->data));
        return status;
    }
    if (p.unpack)
        c->recoverable_from = made;
    discard_start(c, c->bytes);
    c->discarded = !c->mapped;
    return NULL;
}

typedef struct key_head {
    const void *source;
    size_t bytes;
} key_head;

static tarn_status *find_or_make(weight_cache *cache, const packing *p, const char *key,
                                 void **packed) {
    size_t key_size = sizeof(key_head) + p->format_size;
    packed_weight *found = map_get(&cache->packed, key, key_size);
    if (!found) {
        const char *kept_key = region_text(&cache->memory, key, key_size);
        if (!kept_key)
            return out_of_memory();
        NEW(&cache->memory, found, 1);
        *found = (packed_weight){.unpack = p->unpack, .format = kept_key + sizeof(key_head)};
        TRY(make_shared(cache, *p, found));
        TRY(map_put(&cache->memory, &cache->packed, kept_key, key_size, found));
    }
    *packed = found->data;
    return NULL;
}

tarn_status *weights_pack(weight_cache *cache, region *plan_memory, const packing *p,
                          void **packed) {
    if (!cache || p->source->constancy != MODEL_CONSTANT)
        return make(plan_memory, p, packed);
    const key_head head = {p->source->data, p->bytes};
    char *key;
    NEW(plan_memory, key, sizeof head + p->format_size);
    memcpy(key, &head, sizeof head);
    memcpy(key + sizeof head, p->format, p->format_size);
    mutex_lock(&cache->lock);
    tarn_status *status = find_or_make(cache, p, key, packed);
    mutex_unlock(&cache->lock);
    return status;
}

static tarn_status *pin(weight_cache *cache, large_constant *c) {
    mutex_lock(&cache->lock);
    tarn_status *status = recover(c);
    if (!status && !c->pinned)
        c->pinned = true;
    mutex_unlock(&cache->lock);
    return status;
}

tarn_status *weights_pin(weight_cache *cache, const tensor *t) {
    large_constant *c = cache ? constants_find(cache->constants, t) : NULL;
    return c ? pin(cache, c) : NULL;
}

tarn_status *weights_pin_all(weight_cache *cache) {
    const list *all = &cache->constants->large;
    for (size_t i = 0; i < all->count; i++)
        TRY(pin(cache, all->items[i]));
    return NULL;
}

static tarn_status *copy_bytes(const packing *p, void *target) {
    memcpy(target, p->source->data, p->bytes);
    return NULL;
}

tarn_status *weights_align(weight_cache *cache, region *plan_memory, tensor *t) {
    if (tensor_aligned(t))
        return weights_pin(cache, t);
    tensor original = *t; /* t->data changes before the copy is made */
    packing p = {&original, "aligned", sizeof "aligned", tensor_bytes(t), copy_bytes};
    return weights_pack(cache, plan_memory, &p, &t->data);
}
