/* A stand-in for the part of the CUDA runtime that the module uses, for tests without a GPU. It
 * shows that the code is right by CUDA's rules as written here; it says nothing about hardware.
 *
 * SHIM_NO_DRIVER=1         there is no driver
 * SHIM_MAX_BLOCKS=N        the longest grid
 * SHIM_MEMORY=N            bytes of device memory
 * SHIM_FAIL_ALLOCATION=N   the Nth allocation fails, as do those after it
 * SHIM_FAIL_CALL=N         the Nth call or launch fails
 * SHIM_REPORT=FILE         gets counts of what was done, as JSON, at exit */
#ifndef TARN_TESTS_SHIM_CUDA_RUNTIME_API_H
#define TARN_TESTS_SHIM_CUDA_RUNTIME_API_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cudaError {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorInsufficientDriver = 35,
    cudaErrorLaunchFailure = 719,
} cudaError_t;

enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2 };

enum cudaDeviceAttr {
    cudaDevAttrMaxGridDimX,
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrComputeCapabilityMajor,
    cudaDevAttrComputeCapabilityMinor,
};

enum { cudaStreamNonBlocking = 1 };

typedef struct CUstream_st *cudaStream_t;

cudaError_t cudaGetLastError(void);
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
