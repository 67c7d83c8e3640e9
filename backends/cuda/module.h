/* What libtarn_cuda.so offers libtarn. Only the module links with NVIDIA's libraries, and it uses
 * nothing from libtarn. */
#ifndef TARN_BACKENDS_CUDA_MODULE_H
#define TARN_BACKENDS_CUDA_MODULE_H

#include "backends/cuda/jobs.h"

/* The second number rises with each change to this file or to a job. */
#define CUDA_MODULE_VERSION TARN_VERSION "+2"

/* All zero is success. The strings are static. */
typedef struct cuda_result {
    tarn_code code;
    const char *call;
    const char *cause;
} cuda_result;

/* A stream with its library handles, for one thread at a time. Work on it runs in order. */
typedef struct cuda_queue cuda_queue;

/* backends/device.h has the contracts of most of these. */
typedef struct cuda_module {
    const char *version; /* stays first: libtarn refuses a module of another */

    /* Checks the libraries, and that the first GPU can run the kernels. Gives its compute
     * capability, as 90. */
    cuda_result (*probe)(int *capability);
    /* After an error: the one that every call will now give, if the context is dead. */
    cuda_result (*check_context)(void);
    /* Makes that GPU the calling thread's. All that take a queue need it. */
    cuda_result (*enter)(void);

    cuda_result (*allocate)(cuda_queue *queue, size_t bytes, void **memory);
    void (*release)(void *memory);
    cuda_result (*check_address)(const void *memory);
    cuda_result (*copy_now)(void *to, const void *from, size_t bytes);

    /* The queue is to be closed even after an error, unless it is NULL. */
    cuda_result (*open_queue)(cuda_queue **queue, fault **record);
    void (*close_queue)(cuda_queue *queue);
    cuda_result (*follow_caller)(cuda_queue *queue);
    cuda_result (*upload)(cuda_queue *queue, void *to, const void *from, size_t bytes);
    cuda_result (*download)(cuda_queue *queue, void *to, const void *from, size_t bytes);
    cuda_result (*finish)(cuda_queue *queue);

    cuda_result (*start_recording)(cuda_queue *queue);
    cuda_result (*end_recording)(cuda_queue *queue, void **recording);
    cuda_result (*replay)(cuda_queue *queue, void *recording);
    void (*free_recording)(void *recording);

    /* These set the job's plan, which must be freed even after an error, and its workspace_bytes.
     */
    cuda_result (*plan_gemm)(cuda_queue *queue, const gemm_problem *problem, gemm_job *job);
    cuda_result (*plan_conv)(cuda_queue *queue, const conv_problem *problem, conv_job *job);
    void (*free_gemm)(void *plan);
    void (*free_conv)(void *plan);

#define LAUNCHER(name) cuda_result (*launch_##name)(cuda_queue * queue, const name##_job *job);
    CUDA_JOBS(LAUNCHER)
#undef LAUNCHER
} cuda_module;

/* The module's only export. */
TARN_API extern const cuda_module tarn_cuda_module;

#endif
