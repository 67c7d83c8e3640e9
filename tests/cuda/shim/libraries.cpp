/* cuBLAS and cuDNN as plain loops that insist on the libraries' preconditions. Like the real ones
 * they drop bits of float32 operands wherever TF32 is allowed. */
#include <cstring>
#include <vector>

#include "cublas_v2.h"
#include "cudnn.h"
#include "shim.h"

extern "C" {
#include "base/number.h"
}

using shim::require;

struct cublasContext {
    cudaStream_t stream;
};

struct cudnnContext {
    cudaStream_t stream;
};

/* Both have a third spatial axis of length 1 where there are only two. */
struct shim_tensor {
    int type = 0, rank = 0, dims[5] = {1, 1, 1, 1, 1};
    size_t count = 1;
};

struct shim_convolution {
    int axes = 0, groups = 1, pads[3] = {}, strides[3] = {1, 1, 1}, dilations[3] = {1, 1, 1};
    cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

static constexpr size_t WORKSPACE_BYTES = 1000;

static std::vector<double> fetch(int type, const void *data, size_t count, bool tf32) {
    require(shim::is_device_memory(data, count * tarn_dtype_size((tarn_dtype)type)),
            "a library's operand is in device memory");
    std::vector<double> values(count);
    load_reals({(tarn_dtype)type, const_cast<void *>(data), 0, 1}, values.data(), (int64_t)count);
    for (size_t i = 0; tf32 && i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        bits &= ~uint64_t{0} << (52 - 10);
        memcpy(&values[i], &bits, sizeof bits);
    }
    return values;
}

static void deliver(int type, void *data, std::vector<double> values, const void *alpha,
                    const void *beta) {
    require(shim::is_device_memory(data, values.size() * tarn_dtype_size((tarn_dtype)type)),
            "a library's result is in device memory");
    tarn_dtype scalar = type == TARN_FLOAT64 ? TARN_FLOAT64 : TARN_FLOAT32;
    require(load_real(scalar, beta, 0) == 0, "beta is 0");
    for (double &value : values)
        value *= load_real(scalar, alpha, 0);
    store_reals({(tarn_dtype)type, data, 0, 1}, values.data(), (int64_t)values.size());
}

static cublasStatus_t blas_call() {
    return shim::call_fails() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t) {
    return "the shim failed on request";
}

template <class Object> static bool create(Object **object) {
    return !shim::call_fails() && (*object = new Object{});
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    return create(handle) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return blas_call();
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) {
    return blas_call();
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch,
                                          cublasComputeType_t compute, cublasGemmAlgo_t) {
    shim::device_access access;
    bool a_turned = op_a == CUBLAS_OP_T, b_turned = op_b == CUBLAS_OP_T;
    bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    require(handle->stream, "cuBLAS has the lane's stream");
    require(lda >= (a_turned ? k : m) && ldb >= (b_turned ? n : k), "leading dimensions fit");
    require(ldc == m && c_stride == (long long)m * n, "the result is dense");
    require((compute == CUBLAS_COMPUTE_64F) == (c_type == CUDA_R_64F), "the compute type fits");
    auto a_at = [=](int z, int i, int j) {
        return z * a_stride + (a_turned ? j + i * lda : i + j * lda);
    };
    auto b_at = [=](int z, int i, int j) {
        return z * b_stride + (b_turned ? j + i * ldb : i + j * ldb);
    };
    auto left = fetch(a_type, a, a_at(batch - 1, m - 1, k - 1) + 1, tf32);
    auto right = fetch(b_type, b, b_at(batch - 1, k - 1, n - 1) + 1, tf32);
    std::vector<double> sums(batch * c_stride);
    for (int at = 0; at < (int)sums.size(); at++) {
        for (int j = 0, z = at / (m * n); j < k; j++)
            sums[at] += left[a_at(z, at % m, j)] * right[b_at(z, j, at / m % n)];
    }
    deliver(c_type, c, sums, alpha, beta);
    return blas_call();
}

static cudnnStatus_t dnn_status(bool succeeds = !shim::call_fails()) {
    return succeeds ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

const char *cudnnGetErrorString(cudnnStatus_t) {
    return "the shim failed on request";
}

#define LIFETIME(name, type)                                                                       \
    cudnnStatus_t cudnnCreate##name(type *object) {                                                \
        return dnn_status(create(object));                                                         \
    }                                                                                              \
    cudnnStatus_t cudnnDestroy##name(type object) {                                                \
        delete object;                                                                             \
        return CUDNN_STATUS_SUCCESS;                                                               \
    }
LIFETIME(, cudnnHandle_t)
LIFETIME(TensorDescriptor, cudnnTensorDescriptor_t)
LIFETIME(ConvolutionDescriptor, cudnnConvolutionDescriptor_t)

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return dnn_status();
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t t, cudnnDataType_t type, int rank,
                                         const int *dims, const int *strides) {
    require(rank == 4 || rank == 5, "cuDNN convolves tensors of rank 4 or 5");
    *t = {type, rank};
    for (int a = rank - 1; a >= 0; a--) {
        require(dims[a] > 0 && (!strides || strides[a] == (int)t->count), "a tensor is dense");
        t->count *= t->dims[a] = dims[a];
    }
    return dnn_status();
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t t, cudnnDataType_t type,
                                         cudnnTensorFormat_t, int rank, const int *dims) {
    return cudnnSetTensorNdDescriptor(t, type, rank, dims, nullptr);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t conv, int axes,
                                              const int *pads, const int *strides,
                                              const int *dilations, cudnnConvolutionMode_t,
                                              cudnnDataType_t) {
    conv->axes = axes;
    memcpy(conv->pads, pads, axes * sizeof(int));
    memcpy(conv->strides, strides, axes * sizeof(int));
    memcpy(conv->dilations, dilations, axes * sizeof(int));
    return dnn_status();
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int groups) {
    conv->groups = groups;
    return dnn_status();
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t math) {
    conv->math = math;
    return dnn_status();
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, cudnnTensorDescriptor_t x,
                                                     cudnnFilterDescriptor_t w,
                                                     cudnnConvolutionDescriptor_t conv,
                                                     cudnnTensorDescriptor_t y, int most,
                                                     int *count,
                                                     cudnnConvolutionFwdAlgoPerf_t *ranked) {
    require(conv->axes == x->rank - 2 && x->dims[0] == y->dims[0] && y->dims[1] == w->dims[0] &&
                x->dims[1] == w->dims[1] * conv->groups,
            "the channels agree");
    for (int a = 0; a < 3; a++) {
        int room =
            x->dims[a + 2] + 2 * conv->pads[a] - (w->dims[a + 2] - 1) * conv->dilations[a] - 1;
        require(room >= 0 && y->dims[a + 2] == room / conv->strides[a] + 1, "the sizes agree");
    }
    for (*count = 0; *count < most && *count < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; ++*count)
        ranked[*count] = {(cudnnConvolutionFwdAlgo_t)*count,
                          *count == SHIM_ALGO_REFUSED ? CUDNN_STATUS_NOT_SUPPORTED
                                                      : CUDNN_STATUS_SUCCESS,
                          CUDNN_DEFAULT_MATH};
    return dnn_status();
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes) {
    *bytes = algorithm == SHIM_ALGO_GREEDY ? size_t{1} << 36 : WORKSPACE_BYTES;
    return dnn_status();
}

/* Adds one input plane, convolved with one filter plane, to one output plane. */
static void add_plane(const shim_convolution &conv, const int *in, const int *kernel,
                      const int *out, const double *x, const double *w, double *y) {
    for (int tap = 0; tap < kernel[0] * kernel[1] * kernel[2]; tap++) {
        const int j[] = {tap / kernel[2] / kernel[1], tap / kernel[2] % kernel[1], tap % kernel[2]};
        auto source = [&](int a, int o) {
            return (unsigned)(o * conv.strides[a] - conv.pads[a] + j[a] * conv.dilations[a]);
        };
        for (int row = 0; row < out[0] * out[1]; row++) {
            unsigned d = source(0, row / out[1]), h = source(1, row % out[1]);
            for (int o = 0; d < (unsigned)in[0] && h < (unsigned)in[1] && o < out[2]; o++) {
                if (source(2, o) < (unsigned)in[2])
                    y[row * out[2] + o] += w[tap] * x[(d * in[1] + h) * in[2] + source(2, o)];
            }
        }
    }
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x_shape, const void *x,
                                      cudnnFilterDescriptor_t w_shape, const void *w,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y_shape, void *y) {
    shim::device_access access;
    require(handle->stream, "cuDNN has the lane's stream");
    require(algorithm == SHIM_ALGO_PLAIN && workspace_bytes >= WORKSPACE_BYTES &&
                shim::is_device_memory(workspace, workspace_bytes),
            "the algorithm has its workspace");
    memset(workspace, 0xFF, workspace_bytes);
    bool tf32 = x_shape->type == TARN_FLOAT32 && conv->math != CUDNN_FMA_MATH;
    auto image = fetch(x_shape->type, x, x_shape->count, tf32);
    auto filters = fetch(w_shape->type, w, w_shape->count, tf32);
    std::vector<double> sums(y_shape->count);
    auto plane = [](const shim_tensor *t, int i, int j) {
        return (size_t)(i * t->dims[1] + j) * t->dims[2] * t->dims[3] * t->dims[4];
    };
    int count = w_shape->dims[0], depth = w_shape->dims[1];
    for (int at = 0; at < y_shape->dims[0] * count; at++) {
        int n = at / count, f = at % count, group = f / (count / conv->groups);
        for (int c = 0; c < depth; c++)
            add_plane(*conv, x_shape->dims + 2, w_shape->dims + 2, y_shape->dims + 2,
                      &image[plane(x_shape, n, group * depth + c)], &filters[plane(w_shape, f, c)],
                      &sums[plane(y_shape, n, f)]);
    }
    deliver(y_shape->type, y, sums, alpha, beta);
    return dnn_status();
}
