/* The device's memory, and transfers through pinned memory.
 *
 * All of it comes from a pool, as cudaMalloc and cudaFree take longer than a small model's run, and
 * cudaFree waits for the whole device. */
#include "backends/cuda/module/queue.h"

#include <string.h>

static cudaMemPool_t pool;

cuda_result open_memory_pool(void) {
    uint64_t kept_when_idle = 1 << 30;
    const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                                .location = {.type = cudaMemLocationTypeDevice}};
    if (!pool)
        CHECK(RUNTIME(cudaMemPoolCreate, &pool, &properties));
    return RUNTIME(cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept_when_idle);
}

cuda_result allocate_memory(cuda_queue *queue, size_t bytes, void **memory) {
    if (!queue)
        CHECK(enter_device());
    return RUNTIME(cudaMallocFromPoolAsync, memory, bytes ? bytes : 1, pool,
                   queue ? queue->stream : cudaStreamLegacy);
}

/* Our own work on it has finished, but the caller's may not have. */
void release_memory(void *memory) {
    enter_device();
    RUNTIME(cudaFreeAsync, memory, cudaStreamLegacy);
}

cuda_result check_address(const void *memory) {
    struct cudaPointerAttributes found;
    CHECK(enter_device());
    CHECK(RUNTIME(cudaPointerGetAttributes, &found, memory));
    if (found.type == cudaMemoryTypeManaged ||
        (found.type == cudaMemoryTypeDevice && !found.device))
        return (cuda_result){0};
    return (cuda_result){TARN_INVALID_ARGUMENT, "the tensor's data",
                         "it is not in the first GPU's memory"};
}

cuda_result copy_now(void *to, const void *from, size_t bytes) {
    CHECK(enter_device());
    CHECK(RUNTIME(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, cudaStreamLegacy));
    return RUNTIME(cudaStreamSynchronize, cudaStreamLegacy);
}

cuda_result finish_queue(cuda_queue *queue) {
    cuda_result result = RUNTIME(cudaStreamSynchronize, queue->stream);
    for (int i = 0; !result.code && i < queue->delivery_count; i++) {
        const delivery *d = &queue->deliveries[i];
        memcpy(d->to, queue->pinned->staging + d->offset, d->bytes);
    }
    queue->delivery_count = 0;
    queue->staged = 0;
    return result;
}

/* Finds room for the next piece of `left` bytes. Pieces are small, so that the host fills one while
 * the GPU fetches another. */
static cuda_result stage(cuda_queue *queue, size_t left, delivery *piece) {
    enum { LARGEST_PIECE = 1 << 20, ALIGNMENT = 256 };
    piece->bytes = left < LARGEST_PIECE ? left : LARGEST_PIECE;
    if (queue->staged + piece->bytes > STAGING_BYTES || queue->delivery_count == MOST_DELIVERIES)
        CHECK(finish_queue(queue));
    piece->offset = queue->staged;
    queue->staged += (size_t)round_up((int64_t)piece->bytes, ALIGNMENT);
    return (cuda_result){0};
}

cuda_result upload(cuda_queue *queue, void *to, const void *from, size_t bytes) {
    /* `from` may be where a download is going. */
    if (queue->delivery_count)
        CHECK(finish_queue(queue));
    delivery piece;
    for (size_t done = 0; done < bytes; done += piece.bytes) {
        CHECK(stage(queue, bytes - done, &piece));
        const char *staged =
            memcpy(queue->pinned->staging + piece.offset, (const char *)from + done, piece.bytes);
        CHECK(RUNTIME(cudaMemcpyAsync, (char *)to + done, staged, piece.bytes,
                      cudaMemcpyHostToDevice, queue->stream));
    }
    return (cuda_result){0};
}

cuda_result download(cuda_queue *queue, void *to, const void *from, size_t bytes) {
    delivery piece;
    for (size_t done = 0; done < bytes; done += piece.bytes) {
        CHECK(stage(queue, bytes - done, &piece));
        CHECK(RUNTIME(cudaMemcpyAsync, queue->pinned->staging + piece.offset,
                      (const char *)from + done, piece.bytes, cudaMemcpyDeviceToHost,
                      queue->stream));
        piece.to = (char *)to + done;
        queue->deliveries[queue->delivery_count++] = piece;
    }
    return (cuda_result){0};
}
