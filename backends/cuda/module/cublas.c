/* Matrix products through cuBLAS. */
#include "backends/cuda/module/queue.h"

#include <cublas_v2.h>

static cuda_result blas_result(const char *call, cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return (cuda_result){0};
    tarn_code code = status == CUBLAS_STATUS_ALLOC_FAILED ? TARN_OUT_OF_MEMORY : TARN_DEVICE_ERROR;
    return (cuda_result){code, call, cublasGetStatusString(status)};
}

#define BLAS(function, ...) blas_result(#function, function(__VA_ARGS__))

cuda_result open_cublas(cuda_queue *queue) {
    if (!queue->cublas) {
        cublasHandle_t handle;
        CHECK(BLAS(cublasCreate, &handle));
        queue->cublas = handle;
    }
    CHECK(BLAS(cublasSetStream, queue->cublas, queue->stream));
    /* Keeps the partial sums of 16-bit products in float32. */
    return BLAS(cublasSetMathMode, queue->cublas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

cuda_result close_cublas(cuda_queue *queue) {
    return queue->cublas ? BLAS(cublasDestroy, queue->cublas) : (cuda_result){0};
}

static cublasOperation_t operation(const gemm_operand *operand) {
    return operand->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

cuda_result launch_gemm(cuda_queue *queue, const gemm_job *job) {
    bool wide = job->type == TARN_FLOAT64;
    cudaDataType type = wide                        ? CUDA_R_64F
                        : job->type == TARN_FLOAT32 ? CUDA_R_32F
                        : job->type == TARN_FLOAT16 ? CUDA_R_16F
                                                    : CUDA_R_16BF;
    cublasComputeType_t compute = wide                              ? CUBLAS_COMPUTE_64F
                                  : job->tf32 && type == CUDA_R_32F ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                    : CUBLAS_COMPUTE_32F;
    const double doubles[] = {job->alpha, 0};
    const float floats[] = {(float)job->alpha, 0};
    const void *alpha = wide ? (const void *)&doubles[0] : &floats[0];
    const void *beta = wide ? (const void *)&doubles[1] : &floats[1];
    /* cuBLAS is column-major, so it sees each matrix transposed, and c' = b' a'. */
    const gemm_operand *a = &job->a, *b = &job->b;
    return BLAS(cublasGemmStridedBatchedEx, queue->cublas, operation(b), operation(a), job->n,
                job->m, job->k, alpha, b->data, type, b->leading, b->batch_stride, a->data, type,
                a->leading, a->batch_stride, beta, job->c, type, job->n, (long long)job->m * job->n,
                job->batch, compute, CUBLAS_GEMM_DEFAULT);
}
