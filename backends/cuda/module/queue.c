/* The device, its memory and streams, and the table that libtarn finds. */
#include "backends/cuda/module/queue.h"

#include <stdlib.h>

cuda_result runtime_result(const char *call, cudaError_t error) {
    if (error == cudaSuccess)
        return (cuda_result){0};
    /* Or the next library that checks a launch would take this error for its own. */
    (void)cudaGetLastError();
    const char *cause = error == cudaErrorInsufficientDriver
                            ? "the NVIDIA driver is missing, or too old for this build"
                            : cudaGetErrorString(error);
    return (cuda_result){
        error == cudaErrorMemoryAllocation ? TARN_OUT_OF_MEMORY : TARN_DEVICE_ERROR, call, cause};
}

static cuda_result enter(void) {
    return RUNTIME(cudaSetDevice, 0);
}

static cuda_result probe(int *capability) {
    int count, major, minor;
    CHECK(RUNTIME(cudaGetDeviceCount, &count));
    CHECK(enter());
    CHECK(RUNTIME(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, 0));
    CHECK(RUNTIME(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, 0));
    *capability = 10 * major + minor;
    return find_kernel_image();
}

static cuda_result open_queue(cuda_queue **result) {
    /* Many times what is resident at once, so that the last wave is a small share of the work. */
    enum { BLOCKS_PER_PROCESSOR = 64 };
    int processors, longest_grid;
    CHECK(RUNTIME(cudaDeviceGetAttribute, &processors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(RUNTIME(cudaDeviceGetAttribute, &longest_grid, cudaDevAttrMaxGridDimX, 0));
    cuda_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return (cuda_result){TARN_OUT_OF_MEMORY, "calloc", "out of memory"};
    queue->max_blocks = (unsigned)min_i64(processors * BLOCKS_PER_PROCESSOR, longest_grid);
    cuda_result made = RUNTIME(cudaStreamCreateWithFlags, &queue->stream, cudaStreamNonBlocking);
    if (made.code)
        free(queue);
    else
        *result = queue;
    return made;
}

static cuda_result close_queue(cuda_queue *queue) {
    cuda_result entered = enter(), blas = close_cublas(queue), dnn = close_cudnn(queue);
    cuda_result stream = RUNTIME(cudaStreamDestroy, queue->stream);
    free(queue);
    return entered.code ? entered : blas.code ? blas : dnn.code ? dnn : stream;
}

static cuda_result allocate(size_t bytes, void **memory) {
    return RUNTIME(cudaMalloc, memory, bytes ? bytes : 1);
}

static cuda_result release(void *memory) {
    CHECK(enter());
    return RUNTIME(cudaFree, memory);
}

static cuda_result finish(cuda_queue *queue) {
    return RUNTIME(cudaStreamSynchronize, queue->stream);
}

static cuda_result transfer(cuda_queue *queue, void *to, const void *from, size_t bytes,
                            cuda_direction direction) {
    enum cudaMemcpyKind kind =
        direction == TO_DEVICE ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    CHECK(RUNTIME(cudaMemcpyAsync, to, from, bytes, kind, queue->stream));
    /* Uploads wait too: the caller's memory may be pinned, and other streams read the weights. */
    return finish(queue);
}

const cuda_module tarn_cuda_module = {
    .version = TARN_VERSION,
    .probe = probe,
    .enter = enter,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .allocate = allocate,
    .release = release,
    .transfer = transfer,
    .finish = finish,
    .pool = launch_pool,
    .unpool = launch_unpool,
    .map = launch_map,
    .copy = launch_copy,
    .pad = launch_pad,
    .softmax = launch_softmax,
    .plan_gemm = open_cublas,
    .gemm = launch_gemm,
    .plan_conv = plan_conv,
    .conv = launch_conv,
    .free_conv = free_conv,
};
