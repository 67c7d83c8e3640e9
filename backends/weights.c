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

static void to_float32(const tensor *t, void *data) {
    convert_numbers(tensor_strip(t, 0, 1), (strip){TARN_FLOAT32, data, 0, 1}, tensor_count(t),
                    (cast_rules){0});
}

/* The copy joins the store, so the "packed form" is its address. */
static tarn_status *pack_widened(const packing *p, void *target) {
    void **data = target;
    TRY(constants_allocate(p->context, (size_t)tensor_count(p->source) * sizeof(float), data));
    to_float32(p->source, *data);
    return NULL;
}

tarn_status *weights_widen(weight_cache *cache, region *plan_memory, const tensor *t, void **data) {
    if (t->constancy != MODEL_CONSTANT) {
        TRY(region_buffer(plan_memory, (size_t)tensor_count(t) * sizeof(float), data));
        to_float32(t, *data);
        return NULL;
    }
    const int64_t format[] = {'w', t->type, tensor_count(t)};
    packing p = {t, format, sizeof format, sizeof(void *), pack_widened, cache->constants};
    void *address;
    TRY(weights_pack(cache, plan_memory, &p, &address));
    *data = *(void **)address;
    return NULL;
}

static tarn_status *pin(large_constant *c) {
    TRY(recover(c));
    if (!c->pinned)
        c->pinned = true;
    return NULL;
}

tarn_status *weights_pin(weight_cache *cache, const tensor *t) {
    large_constant *c = cache ? constants_find(cache->constants, t) : NULL;
    if (!c)
        return NULL;
    mutex_lock(&cache->lock);
    tarn_status *status = pin(c);
    mutex_unlock(&cache->lock);
    return status;
}

tarn_status *weights_pin_all(weight_cache *cache) {
    const list *all = &cache->constants->large;
    tarn_status *status = NULL;
    mutex_lock(&cache->lock);
    for (size_t i = 0; !status && i < all->count; i++)
        status = pin(all->items[i]);
    mutex_unlock(&cache->lock);
    return status;
}

static tarn_status *copy_bytes(const packing *p, void *target) {
    memcpy(target, p->source->data, p->bytes);
    return NULL;
}

tarn_status *weights_align(weight_cache *cache, region *plan_memory, tensor *t) {
    if (tensor_aligned(t))
        return weights_pin(cache, t);
    packing p = {t, "aligned", sizeof "aligned", tensor_bytes(t), copy_bytes};
    /* Not straight into t->data, which the copy still has to read. */
    void *copy;
    TRY(weights_pack(cache, plan_memory, &p, &copy));
    t->data = copy;
    return NULL;
}
