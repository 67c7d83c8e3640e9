/* What the module's files share. */
#ifndef TARN_BACKENDS_CUDA_MODULE_QUEUE_H
#define TARN_BACKENDS_CUDA_MODULE_QUEUE_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "backends/cuda/module.h"

/* A download that has yet to leave the staging memory. */
typedef struct delivery {
    void *to;
    size_t offset, bytes;
} delivery;

enum { STAGING_BYTES = 8 << 20, MOST_DELIVERIES = 256 };

/* Page-locked, so the GPU reads and writes it while the host goes on. */
typedef struct pinned_memory {
    char staging[STAGING_BYTES];
    fault record;
} pinned_memory;

struct cuda_queue {
    cudaStream_t stream;
    cudaEvent_t callers_work;
    unsigned max_blocks;
    pinned_memory *pinned;
    size_t staged; /* bytes that are in use until the stream is next idle */
    delivery deliveries[MOST_DELIVERIES];
    int delivery_count;
    /* Made on first use, as each takes time and device memory. */
    struct cublasLtContext *cublas;
    struct cudnnContext *cudnn;
};

cuda_result runtime_result(const char *call, cudaError_t error);

#define CHECK(expression)                                                                          \
    do {                                                                                           \
        cuda_result checked = (expression);                                                        \
        if (checked.code)                                                                          \
            return checked;                                                                        \
    } while (0)

#define RUNTIME(function, ...) runtime_result(#function, function(__VA_ARGS__))

static inline cuda_result no_host_memory(void) {
    cuda_result result = {TARN_OUT_OF_MEMORY, "calloc", "out of memory"};
    return result;
}

cuda_result enter_device(void);

/* Fails if the module holds no code that this GPU can run. */
cuda_result find_kernel_image(void);

/* ---- memory.c ---- */
cuda_result open_memory_pool(void);
cuda_result allocate_memory(cuda_queue *queue, size_t bytes, void **memory);
void release_memory(void *memory);
cuda_result check_address(const void *memory);
cuda_result copy_now(void *to, const void *from, size_t bytes);
cuda_result upload(cuda_queue *queue, void *to, const void *from, size_t bytes);
cuda_result download(cuda_queue *queue, void *to, const void *from, size_t bytes);
cuda_result finish_queue(cuda_queue *queue);

/* ---- Kernels and libraries ---- */
#define LAUNCHER(name) cuda_result launch_##name(cuda_queue *queue, const name##_job *job);
CUDA_JOBS(LAUNCHER)
#undef LAUNCHER

cuda_result launch_pool_window(cuda_queue *queue, const pool_job *job);
cuda_result launch_pool_tiles(cuda_queue *queue, const pool_job *job);
cuda_result launch_pool_rows(cuda_queue *queue, const pool_job *job);

void close_cublas(cuda_queue *queue);
cuda_result plan_gemm(cuda_queue *queue, const gemm_problem *problem, gemm_job *job);
void free_gemm(void *object);

cuda_result load_cudnn_parts(void);
cuda_result probe_cudnn(void);
void close_cudnn(cuda_queue *queue);
cuda_result plan_conv(cuda_queue *queue, const conv_problem *problem, conv_job *job);
void free_conv(void *object);

#ifdef __cplusplus
}
#endif

#endif
