/* Matrix products through cuBLASLt. It is column-major, so it sees each matrix transposed, and
 * computes y' = b' a'. */
#include "backends/cuda/module/queue.h"

#include <cublasLt.h>
#include <stdlib.h>

struct gemm_plan {
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a, b, y;
    cublasLtMatmulPreference_t wishes;
    cublasLtMatmulAlgo_t algorithm;
    union {
        double wide;
        float narrow;
    } alpha, beta;
};

static cuda_result blas_result(const char *call, cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return (cuda_result){0};
    tarn_code code = status == CUBLAS_STATUS_ALLOC_FAILED    ? TARN_OUT_OF_MEMORY
                     : status == CUBLAS_STATUS_NOT_SUPPORTED ? TARN_UNSUPPORTED
                                                             : TARN_DEVICE_ERROR;
    return (cuda_result){code, call, cublasLtGetStatusString(status)};
}

#define BLAS(function, ...) blas_result(#function, function(__VA_ARGS__))

/* Sets an attribute of a MatmulDesc, a MatrixLayout or a MatmulPreference to a value of type T. */
#define SET(kind, object, name, T, value)                                                          \
    BLAS(cublasLt##kind##SetAttribute, object, name, &(T){value}, sizeof(T))

void close_cublas(cuda_queue *queue) {
    if (queue->cublas)
        cublasLtDestroy(queue->cublas);
}

static cuda_result describe_matrices(cublasLtMatrixLayout_t *described, const gemm_problem *p,
                                     const gemm_operand *o, int64_t rows, int64_t columns) {
    cudaDataType type = p->type == TARN_FLOAT64   ? CUDA_R_64F
                        : p->type == TARN_FLOAT32 ? CUDA_R_32F
                        : p->type == TARN_FLOAT16 ? CUDA_R_16F
                                                  : CUDA_R_16BF;
    CHECK(BLAS(cublasLtMatrixLayoutCreate, described, type,
               (uint64_t)(o->transposed ? rows : columns),
               (uint64_t)(o->transposed ? columns : rows), o->leading));
    if (p->batch == 1)
        return (cuda_result){0};
    CHECK(SET(MatrixLayout, *described, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, p->batch));
    return SET(MatrixLayout, *described, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
               o->batch_stride);
}

static int32_t operation(const gemm_operand *o) {
    return o->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static cuda_result describe_product(struct gemm_plan *plan, const gemm_problem *p) {
    bool wide = p->type == TARN_FLOAT64;
    if (wide) {
        plan->alpha.wide = p->alpha;
        plan->beta.wide = p->has_residual;
    } else {
        plan->alpha.narrow = (float)p->alpha;
        plan->beta.narrow = p->has_residual;
    }
    cublasComputeType_t compute = wide ? CUBLAS_COMPUTE_64F
                                  : p->tf32 && p->type == TARN_FLOAT32
                                      ? CUBLAS_COMPUTE_32F_FAST_TF32
                                      : CUBLAS_COMPUTE_32F;
    CHECK(BLAS(cublasLtMatmulDescCreate, &plan->product, compute, wide ? CUDA_R_64F : CUDA_R_32F));
    CHECK(SET(MatmulDesc, plan->product, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, operation(&p->b)));
    CHECK(SET(MatmulDesc, plan->product, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, operation(&p->a)));
    if (p->has_bias) {
        CHECK(SET(MatmulDesc, plan->product, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
                  CUBLASLT_EPILOGUE_BIAS));
        /* The search looks only at this address's alignment. */
        CHECK(SET(MatmulDesc, plan->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t,
                  PACKET_BYTES));
    }
    CHECK(describe_matrices(&plan->a, p, &p->a, p->m, p->k));
    CHECK(describe_matrices(&plan->b, p, &p->b, p->k, p->n));
    return describe_matrices(&plan->y, p, &p->y, p->m, p->n);
}

static cuda_result describe_wishes(cublasLtMatmulPreference_t *wishes, const gemm_problem *p) {
    enum { LARGEST_WORKSPACE = 32 << 20 }; /* what NVIDIA recommends for Hopper */
    CHECK(BLAS(cublasLtMatmulPreferenceCreate, wishes));
    CHECK(SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
              LARGEST_WORKSPACE));
    /* Keeps the partial sums of 16-bit products in float32. */
    CHECK(SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
              CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    CHECK(SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32_t,
              p->b.alignment));
    CHECK(SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32_t,
              p->a.alignment));
    CHECK(SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32_t,
              p->y.alignment));
    return SET(MatmulPreference, *wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t,
               p->y.alignment);
}

cuda_result plan_gemm(cuda_queue *queue, const gemm_problem *problem, gemm_job *job) {
    struct gemm_plan *plan = job->plan = calloc(1, sizeof *plan);
    if (!plan)
        return no_host_memory();
    CHECK(describe_product(plan, problem));
    CHECK(describe_wishes(&plan->wishes, problem));
    if (!queue->cublas) {
        cublasLtHandle_t handle;
        CHECK(BLAS(cublasLtCreate, &handle));
        queue->cublas = handle;
    }
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    CHECK(BLAS(cublasLtMatmulAlgoGetHeuristic, queue->cublas, plan->product, plan->b, plan->a,
               plan->y, plan->y, plan->wishes, 1, &best, &found));
    if (!found)
        return (cuda_result){TARN_UNSUPPORTED, "cuBLASLt", "no algorithm takes this product"};
    plan->algorithm = best.algo;
    job->workspace_bytes = best.workspaceSize;
    return (cuda_result){0};
}

cuda_result launch_gemm(cuda_queue *queue, const gemm_job *job) {
    const struct gemm_plan *plan = job->plan;
    if (job->bias)
        CHECK(SET(MatmulDesc, plan->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t,
                  (uintptr_t)job->bias));
    return BLAS(cublasLtMatmul, queue->cublas, plan->product, &plan->alpha, job->b, plan->b, job->a,
                plan->a, &plan->beta, job->residual ? job->residual : job->y, plan->y, job->y,
                plan->y, &plan->algorithm, job->workspace, job->workspace_bytes, queue->stream);
}

/* Descriptors are host memory, and destroying one can only succeed. */
void free_gemm(void *object) {
    struct gemm_plan *plan = object;
    if (!plan)
        return;
    const cublasLtMatrixLayout_t layouts[] = {plan->a, plan->b, plan->y};
    for (size_t i = 0; i < COUNT_OF(layouts) && layouts[i]; i++)
        cublasLtMatrixLayoutDestroy(layouts[i]);
    if (plan->product)
        cublasLtMatmulDescDestroy(plan->product);
    if (plan->wishes)
        cublasLtMatmulPreferenceDestroy(plan->wishes);
    free(plan);
}
