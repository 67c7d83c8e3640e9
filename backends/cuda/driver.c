/* The device interface, over the module. */
#include "backends/cuda/kernels.h"
#include "base/fork.h"
#include "base/module.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

cuda_device cuda;
static atomic_bool is_open;

/* The process has one context, so its loss is every session's. */
static const char *_Atomic cause_of_loss;

static tarn_status *health(void) {
    const char *cause = cause_of_loss;
    return cause
               ? fail(TARN_DEVICE_ERROR, "the device is lost until the process restarts: %s", cause)
               : NULL;
}

tarn_status *cuda_status(device_lane *lane, cuda_result result) {
    if (!result.code)
        return NULL;
    cuda_result context =
        result.code == TARN_DEVICE_ERROR ? cuda.module->check_context() : (cuda_result){0};
    if (context.code) {
        cause_of_loss = context.cause;
        return status_prefix(health(), "%s", result.call);
    }
    if (result.code != TARN_OUT_OF_MEMORY)
        return fail(result.code, "%s: %s", result.call, result.cause);
    if (lane)
        lane->exhausted = true;
    return fail(result.code, "out of GPU memory in %s", result.call);
}

static tarn_status *load_module(void) {
    const module_path found = module_locate("TARN_CUDA_MODULE", "libtarn_cuda.so");
    const char *path = found.text;
    if (access(path, F_OK) != 0)
        return fail(TARN_DEVICE_ERROR, "the CUDA module %s is missing", path);
    /* It is never closed: CUDA's libraries keep threads and exit handlers of their own. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const cuda_module *module = library ? dlsym(library, "tarn_cuda_module") : NULL;
    if (!module)
        return fail(TARN_DEVICE_ERROR, "the CUDA module does not load: %s", dlerror());
    if (strcmp(module->version, CUDA_MODULE_VERSION) != 0)
        return fail(TARN_DEVICE_ERROR, "%s is from Tarn %s, not " CUDA_MODULE_VERSION, path,
                    module->version);
    cuda_result probed = module->probe(&cuda.capability);
    if (probed.code)
        return fail(TARN_DEVICE_ERROR, "%s: %s", probed.call, probed.cause);
    cuda.module = module;
    is_open = true;
    return NULL;
}

static tarn_status *open_device(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (is_open)
        return health();
    mutex_lock(&lock);
    tarn_status *status = is_open ? NULL : load_module();
    mutex_unlock(&lock);
    return status;
}

static tarn_status *allocate(device_lane *lane, size_t bytes, void **memory) {
    cuda_result result = cuda.module->allocate(lane ? lane->queue->stream : NULL, bytes, memory);
    return status_prefix(cuda_status(lane, result), "cannot allocate %zu bytes", bytes);
}

static void release(void *memory) {
    cuda.module->release(memory);
}

static tarn_status *check_address(const void *memory) {
    return cuda_status(NULL, cuda.module->check_address(memory));
}

static tarn_status *copy(void *to, const void *from, size_t bytes) {
    return cuda_status(NULL, cuda.module->copy_now(to, from, bytes));
}

static void close_queue(struct device_queue *queue) {
    if (queue->stream)
        cuda.module->close_queue(queue->stream);
    memory_free(queue);
}

static tarn_status *enter(device_lane *lane) {
    TRY(cuda_status(lane, cuda.module->enter()));
    if (lane->queue)
        return NULL;
    struct device_queue *queue = memory_alloc(sizeof *queue);
    if (!queue)
        return out_of_memory();
    const char *tf32 = getenv("TARN_CUDA_TF32");
    *queue = (struct device_queue){.tf32 = tf32 && !strcmp(tf32, "1")};
    tarn_status *status = cuda_status(lane, cuda.module->open_queue(&queue->stream, &queue->fault));
    if (status)
        close_queue(queue);
    else
        lane->queue = queue;
    return status;
}

static tarn_status *follow_caller(device_lane *lane) {
    return cuda_status(lane, cuda.module->follow_caller(lane->queue->stream));
}

static tarn_status *transfer(device_lane *lane, void *to, const void *from, size_t bytes,
                             transfer_direction direction) {
    return cuda_status(lane, (direction == TO_DEVICE ? cuda.module->upload : cuda.module->download)(
                                 lane->queue->stream, to, from, bytes));
}

static tarn_status *finish(device_lane *lane, const step **culprit) {
    tarn_status *status = cuda_status(lane, cuda.module->finish(lane->queue->stream));
    fault met = *lane->queue->fault;
    lane->queue->fault->source = NULL;
    if (status || !met.source)
        return status;
    *culprit = met.source;
    return (*culprit)->explain_fault(*culprit, met.kind, met.value);
}

static tarn_status *start_recording(device_lane *lane) {
    return cuda_status(lane, cuda.module->start_recording(lane->queue->stream));
}

static tarn_status *end_recording(device_lane *lane, void **recording) {
    return cuda_status(lane, cuda.module->end_recording(lane->queue->stream, recording));
}

static tarn_status *replay(device_lane *lane, void *recording) {
    return cuda_status(lane, cuda.module->replay(lane->queue->stream, recording));
}

static void free_recording(void *recording) {
    if (recording)
        cuda.module->free_recording(recording);
}

const device_driver gpu_driver = {
    .name = "cuda",
    .title = "CUDA",
    .open = open_device,
    .health = health,
    .allocate = allocate,
    .release = release,
    .check_address = check_address,
    .copy = copy,
    .enter = enter,
    .close_queue = close_queue,
    .follow_caller = follow_caller,
    .transfer = transfer,
    .finish = finish,
    .kernel_types = cuda_kernel_types,
    .prepare = cuda_prepare,
    .prepare_copy = cuda_prepare_copy,
    .start_recording = start_recording,
    .end_recording = end_recording,
    .replay = replay,
    .free_recording = free_recording,
};
