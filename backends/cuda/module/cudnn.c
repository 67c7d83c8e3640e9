/* Convolution through cuDNN. */
#include "backends/cuda/module/queue.h"

#include <cudnn.h>
#include <stdlib.h>

#define LARGEST_WORKSPACE ((size_t)1 << 30)

struct conv_plan {
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
    cudnnConvolutionFwdAlgo_t algorithm;
    bool wide;
};

static cuda_result dnn_result(const char *call, cudnnStatus_t status) {
    if (status == CUDNN_STATUS_SUCCESS)
        return (cuda_result){0};
    tarn_code code = TARN_DEVICE_ERROR;
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        code = TARN_OUT_OF_MEMORY;
    else if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
        code = TARN_UNSUPPORTED;
    return (cuda_result){code, call, cudnnGetErrorString(status)};
}

#define DNN(function, ...) dnn_result(#function, function(__VA_ARGS__))

static cuda_result open_cudnn(cuda_queue *queue) {
    if (!queue->cudnn) {
        cudnnHandle_t handle;
        CHECK(DNN(cudnnCreate, &handle));
        queue->cudnn = handle;
    }
    return DNN(cudnnSetStream, queue->cudnn, queue->stream);
}

cuda_result close_cudnn(cuda_queue *queue) {
    return queue->cudnn ? DNN(cudnnDestroy, queue->cudnn) : (cuda_result){0};
}

static cuda_result describe_tensor(cudnnTensorDescriptor_t *t, cudnnDataType_t type, int rank,
                                   const int *dims) {
    int strides[CONV_RANK];
    for (int a = rank - 1, stride = 1; a >= 0; stride *= dims[a--])
        strides[a] = stride;
    CHECK(DNN(cudnnCreateTensorDescriptor, t));
    return DNN(cudnnSetTensorNdDescriptor, *t, type, rank, dims, strides);
}

static cuda_result describe(conv_plan *plan, const conv_problem *p) {
    plan->wide = p->type == TARN_FLOAT64;
    cudnnDataType_t type = plan->wide                ? CUDNN_DATA_DOUBLE
                           : p->type == TARN_FLOAT32 ? CUDNN_DATA_FLOAT
                           : p->type == TARN_FLOAT16 ? CUDNN_DATA_HALF
                                                     : CUDNN_DATA_BFLOAT16;
    CHECK(describe_tensor(&plan->x, type, p->rank, p->x));
    CHECK(describe_tensor(&plan->y, type, p->rank, p->y));
    CHECK(DNN(cudnnCreateFilterDescriptor, &plan->w));
    CHECK(DNN(cudnnSetFilterNdDescriptor, plan->w, type, CUDNN_TENSOR_NCHW, p->rank, p->w));
    CHECK(DNN(cudnnCreateConvolutionDescriptor, &plan->conv));
    CHECK(DNN(cudnnSetConvolutionNdDescriptor, plan->conv, p->rank - 2, p->pads, p->strides,
              p->dilations, CUDNN_CROSS_CORRELATION,
              plan->wide ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    return DNN(cudnnSetConvolutionGroupCount, plan->conv, p->groups);
}

static bool is_direct(cudnnConvolutionFwdAlgo_t algorithm) {
    return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
           algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
           algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
}

static cuda_result choose_algorithm(cudnnHandle_t handle, const conv_problem *p, conv_job *job) {
    conv_plan *plan = job->plan;
    /* cuDNN's default lets float32 run as TF32; only CUDNN_FMA_MATH forbids it. */
    bool exact = p->type == TARN_FLOAT32 && !p->tf32;
    bool halves = p->type == TARN_FLOAT16 || p->type == TARN_BFLOAT16;
    cudnnMathType_t math = exact    ? CUDNN_FMA_MATH
                           : halves ? CUDNN_TENSOR_OP_MATH
                                    : CUDNN_DEFAULT_MATH;
    CHECK(DNN(cudnnSetConvolutionMathType, plan->conv, math));
    cudnnConvolutionFwdAlgoPerf_t ranked[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    CHECK(DNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, plan->x, plan->w, plan->conv, plan->y,
              (int)COUNT_OF(ranked), &count, ranked));
    for (int i = 0; i < count; i++) {
        if (ranked[i].status != CUDNN_STATUS_SUCCESS || (p->direct && !is_direct(ranked[i].algo)))
            continue;
        plan->algorithm = ranked[i].algo;
        CHECK(DNN(cudnnSetConvolutionMathType, plan->conv, halves ? ranked[i].mathType : math));
        cuda_result sized = DNN(cudnnGetConvolutionForwardWorkspaceSize, handle, plan->x, plan->w,
                                plan->conv, plan->y, plan->algorithm, &job->workspace_bytes);
        if (sized.code ? sized.code != TARN_UNSUPPORTED : job->workspace_bytes <= LARGEST_WORKSPACE)
            return sized;
    }
    return (cuda_result){TARN_UNSUPPORTED, "cuDNN", "no algorithm takes this convolution"};
}

cuda_result plan_conv(cuda_queue *queue, const conv_problem *problem, conv_job *job) {
    job->plan = calloc(1, sizeof *job->plan);
    if (!job->plan)
        return (cuda_result){TARN_OUT_OF_MEMORY, "calloc", "out of memory"};
    CHECK(open_cudnn(queue));
    CHECK(describe(job->plan, problem));
    return choose_algorithm(queue->cudnn, problem, job);
}

cuda_result launch_conv(cuda_queue *queue, const conv_job *job) {
    static const double doubles[] = {1, 0};
    static const float floats[] = {1, 0};
    const conv_plan *plan = job->plan;
    const void *alpha = plan->wide ? (const void *)&doubles[0] : &floats[0];
    const void *beta = plan->wide ? (const void *)&doubles[1] : &floats[1];
    return DNN(cudnnConvolutionForward, queue->cudnn, alpha, plan->x, job->x, plan->w, job->w,
               plan->conv, plan->algorithm, job->workspace, job->workspace_bytes, beta, plan->y,
               job->y);
}

/* Descriptors are host memory, and destroying one can only succeed. */
void free_conv(void *object) {
    conv_plan *plan = object;
    if (!plan)
        return;
    if (plan->x)
        cudnnDestroyTensorDescriptor(plan->x);
    if (plan->y)
        cudnnDestroyTensorDescriptor(plan->y);
    if (plan->w)
        cudnnDestroyFilterDescriptor(plan->w);
    if (plan->conv)
        cudnnDestroyConvolutionDescriptor(plan->conv);
    free(plan);
}
