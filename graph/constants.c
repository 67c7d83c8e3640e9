#include "graph/constants.h"

#include "base/fork.h"

/* Sanitizer builds treat nearly all as large, so that small tests see one that is used too late. */
enum { LARGE_BYTES = SEPARATE_ALLOCATIONS ? 64 : 16 << 10 };

/* Those up to this size are copied even from a mapped file, to leave its pages untouched. */
enum { ALWAYS_COPIED_BYTES = 512 };

void constants_init(constant_store *store, bool in_place) {
    *store = (constant_store){.lock = PTHREAD_MUTEX_INITIALIZER, .in_place = in_place};
}

void constants_free(constant_store *store) {
    region_free(&store->memory);
    pthread_mutex_destroy(&store->lock);
}

static void free_data(void *constant) {
    large_constant *c = constant;
    if (!c->mapped && !c->freed)
        memory_free(c->data);
    c->freed = true;
}

/* Allocates, unless `*data` points into a mapped file. */
static tarn_status *add(constant_store *store, size_t bytes, void **data) {
    if (bytes < LARGE_BYTES) {
        *data = *data ? *data : region_alloc(&store->memory, 1, bytes);
        return *data ? NULL : out_of_memory();
    }
    large_constant *c;
    NEW(&store->memory, c, 1);
    *c = (large_constant){*data ? *data : memory_alloc(bytes), bytes, .mapped = *data};
    if (!c->data)
        return cannot_allocate(bytes);
    TRY(region_defer(&store->memory, free_data, c));
    TRY(list_append(&store->memory, &store->large, c));
    store->large_bytes += bytes;
    *data = c->data;
    return map_put(&store->memory, &store->by_address, &c->data, sizeof c->data, c);
}

static tarn_status *lock_and_add(constant_store *store, size_t bytes, void **data) {
    mutex_lock(&store->lock);
    tarn_status *status = add(store, bytes, data);
    mutex_unlock(&store->lock);
    return status;
}

tarn_status *constants_allocate(constant_store *store, size_t bytes, void **data) {
    *data = NULL;
    return lock_and_add(store, bytes, data);
}

tarn_status *constants_read(constant_store *store, const file *f, size_t offset, size_t bytes,
                            void **data) {
    if (store->in_place && f->bytes && bytes > ALWAYS_COPIED_BYTES) {
        *data = (void *)(f->bytes + offset);
        return f->mapped ? lock_and_add(store, bytes, data) : NULL;
    }
    TRY(constants_allocate(store, bytes, data));
    return file_read(f, offset, bytes, *data);
}

large_constant *constants_find(constant_store *store, const tensor *t) {
    if (t->constancy != MODEL_CONSTANT || tensor_bytes(t) < LARGE_BYTES)
        return NULL;
    mutex_lock(&store->lock);
    large_constant *c = map_get(&store->by_address, &t->data, sizeof t->data);
    mutex_unlock(&store->lock);
    return c && !c->freed ? c : NULL;
}

size_t constants_large_bytes(constant_store *store) {
    mutex_lock(&store->lock);
    size_t bytes = store->large_bytes;
    mutex_unlock(&store->lock);
    return bytes;
}

void constants_hold(constant_store *store, const tensor *t) {
    large_constant *c = store->keeps_all ? NULL : constants_find(store, t);
    if (c)
        c->holders++;
}

void constants_let_go(constant_store *store, const tensor *t) {
    large_constant *c = constants_find(store, t);
    if (c && c->mapped)
        file_release_pages(c->data, c->bytes);
    else if (c && !store->keeps_all && !--c->holders) {
        store->large_bytes -= c->bytes;
        free_data(c);
    }
}

tarn_status *constants_unshare(constant_store *store, tensor *t) {
    const large_constant *c = constants_find(store, t);
    if (c && !c->mapped && !store->keeps_all && c->holders == 1)
        return NULL;
    tensor shared = *t;
    TRY(constants_allocate(store, tensor_bytes(t), &t->data));
    memcpy(t->data, shared.data, tensor_bytes(t));
    constants_hold(store, t);
    constants_let_go(store, &shared);
    return NULL;
}
