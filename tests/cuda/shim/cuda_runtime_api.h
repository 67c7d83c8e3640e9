/* A stand-in for the part of the CUDA runtime that the module uses, for tests without a GPU. It
 * shows that the code is right by CUDA's rules as written here; it says nothing about hardware.
 *
 * SHIM_NO_DRIVER=1         there is no driver
 * SHIM_MAX_BLOCKS=N        the longest grid
 * SHIM_MEMORY=N            bytes of device memory
 * SHIM_FAIL_ALLOCATION=N   the Nth allocation fails, as do those after it
 * SHIM_FAIL_CALL=N         the Nth call or launch fails
 * SHIM_LOSE_AT_CALL=N      so does that one, and every one after it
 * SHIM_LOSE_IF_EXISTS=FILE every call fails once that file is there
 * SHIM_SPOIL_CAPTURES=1    each capture is spoilt, as by another thread
 * SHIM_NO_EPILOGUES=1      cuBLASLt has no algorithm that adds a bias
 * SHIM_REPORT=FILE         gets counts of what was done, as JSON, at exit */
#ifndef TARN_TESTS_SHIM_CUDA_RUNTIME_API_H
#define TARN_TESTS_SHIM_CUDA_RUNTIME_API_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum cudaError {
    cudaSuccess = 0,
    cudaErrorMemoryAllocation = 2,
    cudaErrorInsufficientDriver = 35,
    cudaErrorNotReady = 600,
    cudaErrorIllegalAddress = 700,
    cudaErrorLaunchOutOfResources = 701,
    cudaErrorStreamCaptureUnsupported = 900,
    cudaErrorStreamCaptureInvalidated = 901,
    cudaErrorStreamCaptureWrongThread = 908,
} cudaError_t;

enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDefault = 4 };

enum cudaDeviceAttr {
    cudaDevAttrMaxGridDimX,
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrComputeCapabilityMajor,
    cudaDevAttrComputeCapabilityMinor,
};

enum { cudaStreamNonBlocking = 1, cudaEventDisableTiming, cudaStreamCaptureModeRelaxed };
enum {
    cudaMemAllocationTypePinned = 1,
    cudaMemLocationTypeDevice,
    cudaMemPoolAttrReleaseThreshold
};
enum { cudaMemoryTypeUnregistered, cudaMemoryTypeDevice, cudaMemoryTypeManaged };

struct cudaMemPoolProps {
    int allocType;
    struct {
        int type, id;
    } location;
};

struct cudaPointerAttributes {
    int type, device;
};

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t, *cudaGraphExec_t;
typedef struct CUmemPoolHandle_st *cudaMemPool_t;

extern struct CUstream_st shim_default_streams;
#define cudaStreamLegacy (&shim_default_streams)
#define cudaStreamPerThread (&shim_default_streams)

cudaError_t cudaGetLastError(void);
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
#define cudaGraphExecDestroy cudaGraphDestroy

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, int attribute, void *value);
cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream);
cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *found, const void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
