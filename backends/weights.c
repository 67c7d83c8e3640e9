#include "backends/weights.h"

void weight_cache_init(weight_cache *cache, const model *m) {
    *cache = (weight_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .model = m};
}

void weight_cache_free(weight_cache *cache) {
    region_free(&cache->memory);
    pthread_mutex_destroy(&cache->lock);
}

static tarn_status *make(region *r, const packing *p, void **packed) {
    void *target = memory_alloc(p->bytes);
    if (!target)
        return cannot_allocate(p->bytes);
    tarn_status *status = p->pack(p, target);
    if (status) {
        memory_free(target);
        return status;
    }
    TRY(region_defer(r, memory_free, target));
    *packed = target;
    return NULL;
}

static tarn_status *find_or_make(weight_cache *cache, const packing *p, const char *key,
                                 size_t key_size, void **packed) {
    void *found = map_get(&cache->packed, key, key_size);
    if (!found) {
        const char *kept_key = region_text(&cache->memory, key, key_size);
        if (!kept_key)
            return out_of_memory();
        TRY(make(&cache->memory, p, &found));
        TRY(map_put(&cache->memory, &cache->packed, kept_key, key_size, found));
        model_release_weight(cache->model, p->source);
    }
    *packed = found;
    return NULL;
}

tarn_status *weights_pack(weight_cache *cache, region *plan_memory, const packing *p,
                          void **packed) {
    if (!cache || p->source->constancy != MODEL_CONSTANT)
        return make(plan_memory, p, packed);
    const uintptr_t head[] = {(uintptr_t)p->source->data, p->bytes};
    char *key;
    NEW(plan_memory, key, sizeof head + p->format_size);
    memcpy(key, head, sizeof head);
    memcpy(key + sizeof head, p->format, p->format_size);
    pthread_mutex_lock(&cache->lock);
    tarn_status *status = find_or_make(cache, p, key, sizeof head + p->format_size, packed);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static tarn_status *copy_bytes(const packing *p, void *target) {
    memcpy(target, p->source->data, p->bytes);
    return NULL;
}

tarn_status *weights_align(weight_cache *cache, region *plan_memory, tensor *t) {
    if (tensor_aligned(t))
        return NULL;
    packing p = {t, "aligned", sizeof "aligned", tensor_bytes(t), copy_bytes, NULL};
    return weights_pack(cache, plan_memory, &p, &t->data);
}
