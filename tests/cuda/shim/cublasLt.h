/* A stand-in for the part of cuBLASLt that the module uses. */
#ifndef TARN_TESTS_SHIM_CUBLASLT_H
#define TARN_TESTS_SHIM_CUBLASLT_H

#include <cuda_runtime_api.h>
#include <tarn/tarn.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All are a table of numbers. */
typedef struct cublasLtContext *cublasLtHandle_t, *cublasLtMatmulDesc_t, *cublasLtMatrixLayout_t,
    *cublasLtMatmulPreference_t;

typedef enum {
    CUBLAS_STATUS_SUCCESS,
    CUBLAS_STATUS_ALLOC_FAILED,
    CUBLAS_STATUS_NOT_SUPPORTED,
    CUBLAS_STATUS_EXECUTION_FAILED
} cublasStatus_t;
typedef enum {
    CUBLAS_COMPUTE_32F,
    CUBLAS_COMPUTE_32F_FAST_TF32,
    CUBLAS_COMPUTE_64F
} cublasComputeType_t;
typedef enum {
    CUDA_R_16F = TARN_FLOAT16,
    CUDA_R_16BF = TARN_BFLOAT16,
    CUDA_R_32F = TARN_FLOAT32,
    CUDA_R_64F = TARN_FLOAT64,
} cudaDataType;
enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE };

typedef enum {
    CUBLASLT_MATMUL_DESC_TRANSA,
    CUBLASLT_MATMUL_DESC_TRANSB,
    CUBLASLT_MATMUL_DESC_EPILOGUE,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
    /* From here on they have 64 bits. */
    CUBLASLT_MATMUL_DESC_BIAS_POINTER,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
    SHIM_BLAS_ATTRIBUTES
} shim_blas_attribute;

typedef struct {
    uint64_t alignments[4];
} cublasLtMatmulAlgo_t;

typedef struct {
    cublasLtMatmulAlgo_t algo;
    size_t workspaceSize;
} cublasLtMatmulHeuristicResult_t;

const char *cublasLtGetStatusString(cublasStatus_t status);
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle);
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle);
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *product, cublasComputeType_t compute,
                                        cudaDataType scale);
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matrix, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading);
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t object, shim_blas_attribute name,
                                              const void *value, size_t bytes);
#define cublasLtMatmulPreferenceCreate cublasLtCreate
#define cublasLtMatrixLayoutSetAttribute cublasLtMatmulDescSetAttribute
#define cublasLtMatmulPreferenceSetAttribute cublasLtMatmulDescSetAttribute
#define cublasLtMatmulDescDestroy cublasLtDestroy
#define cublasLtMatrixLayoutDestroy cublasLtDestroy
#define cublasLtMatmulPreferenceDestroy cublasLtDestroy

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t wishes, int most,
                                              cublasLtMatmulHeuristicResult_t *results, int *found);
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
