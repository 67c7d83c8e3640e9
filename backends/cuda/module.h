/* What libtarn_cuda.so offers libtarn. Only the module links with NVIDIA's libraries, and it uses
 * nothing from libtarn. */
#ifndef TARN_BACKENDS_CUDA_MODULE_H
#define TARN_BACKENDS_CUDA_MODULE_H

#include "backends/cuda/jobs.h"

/* All zero is success. The strings are static. */
typedef struct cuda_result {
    tarn_code code;
    const char *call;
    const char *cause;
} cuda_result;

/* A stream with its library handles, for one thread at a time. Work on it runs in order. */
typedef struct cuda_queue cuda_queue;

typedef enum cuda_direction { TO_DEVICE, TO_HOST } cuda_direction;

typedef struct cuda_module {
    const char *version; /* stays first: libtarn refuses a module of another */

    /* Checks that the first GPU can run the kernels, and gives its compute capability, as 90. */
    cuda_result (*probe)(int *capability);
    /* Makes that GPU the calling thread's. All below but the three that free need it. */
    cuda_result (*enter)(void);

    cuda_result (*open_queue)(cuda_queue **queue);
    cuda_result (*close_queue)(cuda_queue *queue);
    cuda_result (*allocate)(size_t bytes, void **memory);
    cuda_result (*release)(void *memory);
    /* On return the host's memory may be reused, or holds the data. */
    cuda_result (*transfer)(cuda_queue *queue, void *to, const void *from, size_t bytes,
                            cuda_direction direction);
    cuda_result (*finish)(cuda_queue *queue);

    cuda_result (*pool)(cuda_queue *queue, const pool_job *job);
    cuda_result (*unpool)(cuda_queue *queue, const unpool_job *job);
    cuda_result (*map)(cuda_queue *queue, const map_job *job);
    cuda_result (*copy)(cuda_queue *queue, const copy_job *job);
    cuda_result (*pad)(cuda_queue *queue, const pad_job *job);
    cuda_result (*softmax)(cuda_queue *queue, const softmax_job *job);

    cuda_result (*plan_gemm)(cuda_queue *queue);
    cuda_result (*gemm)(cuda_queue *queue, const gemm_job *job);
    /* Sets the job's plan, which must be freed even after an error, and its workspace_bytes. */
    cuda_result (*plan_conv)(cuda_queue *queue, const conv_problem *problem, conv_job *job);
    cuda_result (*conv)(cuda_queue *queue, const conv_job *job);
    void (*free_conv)(void *plan);
} cuda_module;

/* The module's only export. */
TARN_API extern const cuda_module tarn_cuda_module;

#endif
