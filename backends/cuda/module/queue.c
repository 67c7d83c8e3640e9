/* The device, its streams and graphs, and the table that libtarn finds. */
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

cuda_result enter_device(void) {
    return RUNTIME(cudaSetDevice, 0);
}

static cuda_result probe(int *capability) {
    int count, major, minor;
    CHECK(load_cudnn_parts());
    CHECK(RUNTIME(cudaGetDeviceCount, &count));
    CHECK(enter_device());
    CHECK(RUNTIME(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, 0));
    CHECK(RUNTIME(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, 0));
    *capability = 10 * major + minor;
    CHECK(find_kernel_image());
    CHECK(probe_cudnn());
    return open_memory_pool();
}

/* A sticky error comes back from every call, even one about an idle stream. The errors of a
 * recording, which may be another thread's, pass with it. */
static cuda_result check_context(void) {
    cudaError_t error = cudaStreamQuery(cudaStreamPerThread);
    bool of_recording =
        error >= cudaErrorStreamCaptureUnsupported && error <= cudaErrorStreamCaptureWrongThread;
    cuda_result result = runtime_result("cudaStreamQuery", error);
    return error == cudaErrorNotReady || of_recording ? (cuda_result){0} : result;
}

static cuda_result open_queue(cuda_queue **result, fault **record) {
    /* Many times what is resident at once, so that the last wave is a small share of the work. */
    enum { BLOCKS_PER_PROCESSOR = 64 };
    int processors, longest_grid;
    CHECK(RUNTIME(cudaDeviceGetAttribute, &processors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(RUNTIME(cudaDeviceGetAttribute, &longest_grid, cudaDevAttrMaxGridDimX, 0));
    cuda_queue *queue = *result = calloc(1, sizeof *queue);
    if (!queue)
        return no_host_memory();
    queue->max_blocks = (unsigned)min_i64(processors * BLOCKS_PER_PROCESSOR, longest_grid);
    CHECK(RUNTIME(cudaStreamCreateWithFlags, &queue->stream, cudaStreamNonBlocking));
    CHECK(RUNTIME(cudaEventCreateWithFlags, &queue->callers_work, cudaEventDisableTiming));
    CHECK(RUNTIME(cudaMallocHost, (void **)&queue->pinned, sizeof *queue->pinned));
    *record = &queue->pinned->record;
    **record = (fault){0};
    return (cuda_result){0};
}

/* Freeing fails only after an earlier error has ruined the context. That one was reported. */
static void close_queue(cuda_queue *queue) {
    enter_device();
    close_cublas(queue);
    close_cudnn(queue);
    if (queue->pinned)
        RUNTIME(cudaFreeHost, queue->pinned);
    if (queue->callers_work)
        RUNTIME(cudaEventDestroy, queue->callers_work);
    if (queue->stream)
        RUNTIME(cudaStreamDestroy, queue->stream);
    free(queue);
}

static cuda_result follow_caller(cuda_queue *queue) {
    CHECK(RUNTIME(cudaEventRecord, queue->callers_work, cudaStreamLegacy));
    return RUNTIME(cudaStreamWaitEvent, queue->stream, queue->callers_work, 0);
}

/* Relaxed, so that neither the libraries nor other threads are forbidden any call meanwhile. */
static cuda_result start_recording(cuda_queue *queue) {
    return RUNTIME(cudaStreamBeginCapture, queue->stream, cudaStreamCaptureModeRelaxed);
}

/* Another thread spoils a recording if it waits for the whole device. */
static cuda_result end_recording(cuda_queue *queue, void **recording) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaError_t error = cudaStreamEndCapture(queue->stream, &graph);
    cuda_result result = runtime_result("cudaStreamEndCapture", error);
    if (error == cudaErrorStreamCaptureInvalidated)
        result.code = TARN_UNSUPPORTED;
    CHECK(result);
    result = RUNTIME(cudaGraphInstantiateWithFlags, &runnable, graph, 0);
    RUNTIME(cudaGraphDestroy, graph);
    if (!result.code)
        *recording = runnable;
    return result;
}

static cuda_result replay(cuda_queue *queue, void *recording) {
    return RUNTIME(cudaGraphLaunch, recording, queue->stream);
}

static void free_recording(void *recording) {
    RUNTIME(cudaGraphExecDestroy, recording);
}

#define LAUNCHER(name) .launch_##name = launch_##name,

const cuda_module tarn_cuda_module = {.version = CUDA_MODULE_VERSION,
                                      .probe = probe,
                                      .check_context = check_context,
                                      .enter = enter_device,
                                      .allocate = allocate_memory,
                                      .release = release_memory,
                                      .check_address = check_address,
                                      .copy_now = copy_now,
                                      .open_queue = open_queue,
                                      .close_queue = close_queue,
                                      .follow_caller = follow_caller,
                                      .upload = upload,
                                      .download = download,
                                      .finish = finish_queue,
                                      .start_recording = start_recording,
                                      .end_recording = end_recording,
                                      .replay = replay,
                                      .free_recording = free_recording,
                                      .plan_gemm = plan_gemm,
                                      .plan_conv = plan_conv,
                                      .free_gemm = free_gemm,
                                      .free_conv = free_conv,
                                      CUDA_JOBS(LAUNCHER)};
