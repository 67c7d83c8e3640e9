#include "backends/cuda/device.h"

#include "base/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

tarn_status *cuda_device_open(cuda_device *device) {
    const module_path found = module_locate("TARN_CUDA_MODULE", "libtarn_cuda.so");
    const char *path = found.text, *tf32 = getenv("TARN_CUDA_TF32");
    if (access(path, F_OK) != 0)
        return fail(TARN_DEVICE_ERROR, "the CUDA module %s is missing", path);
    /* It is never closed: CUDA's libraries keep threads and exit handlers of their own. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const cuda_module *module = library ? dlsym(library, "tarn_cuda_module") : NULL;
    if (!module)
        return fail(TARN_DEVICE_ERROR, "the CUDA module does not load: %s", dlerror());
    if (strcmp(module->version, TARN_VERSION) != 0)
        return fail(TARN_DEVICE_ERROR, "%s is from Tarn %s, not " TARN_VERSION, path,
                    module->version);
    *device = (cuda_device){.module = module, .tf32 = tf32 && !strcmp(tf32, "1")};
    cuda_result probed = module->probe(&device->capability);
    return probed.code ? fail(TARN_DEVICE_ERROR, "%s: %s", probed.call, probed.cause) : NULL;
}

tarn_status *lane_status(cuda_lane *lane, cuda_result result) {
    if (!result.code)
        return NULL;
    if (result.code != TARN_OUT_OF_MEMORY)
        return fail(result.code, "%s: %s", result.call, result.cause);
    lane->exhausted = true;
    return fail(result.code, "out of GPU memory in %s", result.call);
}

tarn_status *lane_enter(cuda_lane *lane) {
    TRY(lane_status(lane, lane->device->module->enter()));
    return lane->queue ? NULL : lane_status(lane, lane->device->module->open_queue(&lane->queue));
}

tarn_status *lane_finish(cuda_lane *lane) {
    return lane_status(lane, lane->device->module->finish(lane->queue));
}

/* Freeing fails only after an earlier error has ruined the device's context. That one was
 * reported, and there is nothing left to do. */
void lane_close(cuda_lane *lane) {
    if (lane->arena)
        lane->device->module->release(lane->arena);
    if (lane->queue)
        lane->device->module->close_queue(lane->queue);
    *lane = (cuda_lane){lane->device};
}

static tarn_status *allocate(cuda_lane *lane, size_t bytes, void **memory) {
    return status_prefix(lane_status(lane, lane->device->module->allocate(bytes, memory)),
                         "cannot allocate %zu bytes", bytes);
}

tarn_status *lane_reserve_arena(cuda_lane *lane, size_t bytes) {
    if (bytes <= lane->arena_bytes)
        return NULL;
    void *arena = lane->arena;
    lane->arena = NULL;
    lane->arena_bytes = 0;
    if (arena)
        TRY(lane_status(lane, lane->device->module->release(arena)));
    TRY(allocate(lane, bytes, &arena));
    lane->arena = arena;
    lane->arena_bytes = bytes;
    return NULL;
}

typedef struct allocation {
    const cuda_module *module;
    void *memory;
} allocation;

static void release(void *object) {
    const allocation *a = object;
    a->module->release(a->memory);
}

tarn_status *lane_buffer(cuda_lane *lane, region *owner, size_t bytes, void **buffer) {
    allocation *a;
    NEW(owner, a, 1);
    a->module = lane->device->module;
    TRY(allocate(lane, bytes, &a->memory));
    *buffer = a->memory;
    return region_defer(owner, release, a);
}

typedef struct upload {
    cuda_lane *lane;
    region *owner;
} upload;

/* The "packed form" is the address of the copy. */
static tarn_status *pack_address(const packing *p, void *target) {
    const upload *u = p->context;
    void **copy = target;
    size_t bytes = tensor_bytes(p->source);
    TRY(lane_buffer(u->lane, u->owner, bytes, copy));
    return ON_LANE(u->lane, transfer, *copy, p->source->data, bytes, TO_DEVICE);
}

tarn_status *lane_upload_constant(cuda_lane *lane, weight_cache *cache, region *plan_memory,
                                  tensor *t) {
    /* The cache is locked while it packs, so its region is safe to use. */
    upload u = {lane, t->constancy == MODEL_CONSTANT ? &cache->memory : plan_memory};
    const struct {
        char tag[8];
        uint64_t bytes;
    } format = {"cuda", tensor_bytes(t)};
    packing p = {t, &format, sizeof format, sizeof(void *), pack_address, &u};
    void *address;
    TRY(weights_pack(cache, plan_memory, &p, &address));
    t->data = *(void **)address;
    return NULL;
}
