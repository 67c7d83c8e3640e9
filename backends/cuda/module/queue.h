/* What the module's files share. */
#ifndef TARN_BACKENDS_CUDA_MODULE_QUEUE_H
#define TARN_BACKENDS_CUDA_MODULE_QUEUE_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "backends/cuda/module.h"

struct cuda_queue {
    cudaStream_t stream;
    unsigned max_blocks;
    /* Made on first use, as each takes time and device memory. */
    struct cublasContext *cublas;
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

/* Fails if the module holds no code that this GPU can run. */
cuda_result find_kernel_image(void);

cuda_result launch_pool(cuda_queue *queue, const pool_job *job);
cuda_result launch_pool_window(cuda_queue *queue, const pool_job *job);
cuda_result launch_pool_tiles(cuda_queue *queue, const pool_job *job);
cuda_result launch_pool_rows(cuda_queue *queue, const pool_job *job);
cuda_result launch_unpool(cuda_queue *queue, const unpool_job *job);
cuda_result launch_map(cuda_queue *queue, const map_job *job);
cuda_result launch_copy(cuda_queue *queue, const copy_job *job);
cuda_result launch_pad(cuda_queue *queue, const pad_job *job);
cuda_result launch_softmax(cuda_queue *queue, const softmax_job *job);

cuda_result open_cublas(cuda_queue *queue);
cuda_result close_cublas(cuda_queue *queue);
cuda_result launch_gemm(cuda_queue *queue, const gemm_job *job);

cuda_result close_cudnn(cuda_queue *queue);
cuda_result plan_conv(cuda_queue *queue, const conv_problem *problem, conv_job *job);
cuda_result launch_conv(cuda_queue *queue, const conv_job *job);
void free_conv(void *object);

#ifdef __cplusplus
}
#endif

#endif
