/* Convolution through cuDNN's graph API: a graph of one operation, and the first engine of the
 * heuristics' that is as exact as was asked for. */
#include "backends/cuda/module/queue.h"

#include <cudnn.h>
#include <stdlib.h>

typedef cudnnBackendDescriptor_t descriptor;

enum { MOST_ENGINES = 128, LARGEST_WORKSPACE = 1 << 30 };

/* The tensors' ids, in the order in which a run gives their addresses. */
enum { X, W, Y, TENSORS };

/* A descriptor may refer to those that it was made from, so all last as long. */
struct conv_plan {
    descriptor tensors[TENSORS], window, operation, graph, heuristics;
    descriptor choices[MOST_ENGINES], engine, runnable;
};

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} attribute;

static cuda_result dnn_result(const char *call, cudnnStatus_t status) {
    if (status == CUDNN_STATUS_SUCCESS)
        return (cuda_result){0};
    tarn_code code = TARN_DEVICE_ERROR;
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        code = TARN_OUT_OF_MEMORY;
    else if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ||
             status == CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED)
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

void close_cudnn(cuda_queue *queue) {
    if (queue->cudnn)
        cudnnDestroy(queue->cudnn);
}

cuda_result probe_cudnn(void) {
    cudnnHandle_t handle;
    CHECK(DNN(cudnnCreate, &handle));
    return DNN(cudnnDestroy, handle);
}

static void destroy(descriptor *d) {
    if (*d)
        cudnnBackendDestroyDescriptor(*d);
    *d = NULL;
}

/* Replaces `*d` with an empty descriptor. */
static cuda_result create(cudnnBackendDescriptorType_t type, descriptor *d) {
    descriptor made;
    destroy(d);
    CHECK(DNN(cudnnBackendCreateDescriptor, type, &made));
    *d = made;
    return (cuda_result){0};
}

/* The attributes end with one that has no values. */
static cuda_result make(cudnnBackendDescriptorType_t type, descriptor *d, const attribute *a) {
    CHECK(create(type, d));
    for (; a->values; a++)
        CHECK(DNN(cudnnBackendSetAttribute, *d, a->name, a->type, a->count, a->values));
    return DNN(cudnnBackendFinalize, *d);
}

#define MAKE(type, d, ...)                                                                         \
    make(CUDNN_BACKEND_##type##_DESCRIPTOR, d, (const attribute[]){__VA_ARGS__, {0}})
#define MANY(name, type, count, values)                                                            \
    { CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values }
#define ONE(name, type, value) MANY(name, type, 1, value)

static cuda_result describe_tensor(struct conv_plan *plan, const conv_problem *p, int64_t id) {
    const conv_operand *t = id == X ? &p->x : id == W ? &p->w : &p->y;
    cudnnDataType_t type = p->type == TARN_FLOAT64   ? CUDNN_DATA_DOUBLE
                           : p->type == TARN_FLOAT32 ? CUDNN_DATA_FLOAT
                           : p->type == TARN_FLOAT16 ? CUDNN_DATA_HALF
                                                     : CUDNN_DATA_BFLOAT16;
    const int64_t alignment = PACKET_BYTES;
    return MAKE(TENSOR, &plan->tensors[id], ONE(TENSOR_DATA_TYPE, DATA_TYPE, &type),
                MANY(TENSOR_DIMENSIONS, INT64, p->rank, t->dims),
                MANY(TENSOR_STRIDES, INT64, p->rank, t->strides), ONE(TENSOR_UNIQUE_ID, INT64, &id),
                ONE(TENSOR_BYTE_ALIGNMENT, INT64, &alignment));
}

static cuda_result describe_window(struct conv_plan *plan, const conv_problem *p) {
    const cudnnDataType_t sums = p->type == TARN_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const int64_t axes = p->rank - 2;
    return MAKE(CONVOLUTION, &plan->window, ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, &sums),
                ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, &mode),
                ONE(CONVOLUTION_SPATIAL_DIMS, INT64, &axes),
                MANY(CONVOLUTION_PRE_PADDINGS, INT64, axes, p->pads),
                MANY(CONVOLUTION_POST_PADDINGS, INT64, axes, p->pads),
                MANY(CONVOLUTION_DILATIONS, INT64, axes, p->dilations),
                MANY(CONVOLUTION_FILTER_STRIDES, INT64, axes, p->strides));
}

/* A transposed convolution is the gradient of the one that it undoes. */
static cuda_result describe_operation(struct conv_plan *plan, const conv_problem *p) {
    static const double doubles[] = {1, 0};
    static const float floats[] = {1, 0};
    bool wide = p->type == TARN_FLOAT64;
    cudnnBackendAttributeType_t real = wide ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const void *one = wide ? (const void *)&doubles[0] : &floats[0];
    const void *zero = wide ? (const void *)&doubles[1] : &floats[1];
#define OPERANDS(kind, from, to)                                                                   \
    ONE(OPERATION_CONVOLUTION_##kind##_##from, BACKEND_DESCRIPTOR, &plan->tensors[X]),             \
        ONE(OPERATION_CONVOLUTION_##kind##_W, BACKEND_DESCRIPTOR, &plan->tensors[W]),              \
        ONE(OPERATION_CONVOLUTION_##kind##_##to, BACKEND_DESCRIPTOR, &plan->tensors[Y]),           \
        ONE(OPERATION_CONVOLUTION_##kind##_CONV_DESC, BACKEND_DESCRIPTOR, &plan->window),          \
        {CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_ALPHA, real, 1, one}, {                         \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##kind##_BETA, real, 1, zero                              \
    }
    if (p->transposed)
        return MAKE(OPERATION_CONVOLUTION_BACKWARD_DATA, &plan->operation,
                    OPERANDS(BWD_DATA, DY, DX));
    return MAKE(OPERATION_CONVOLUTION_FORWARD, &plan->operation, OPERANDS(FORWARD, X, Y));
}

static bool is_allowed(cudnnBackendNumericalNote_t note, const conv_problem *p) {
    switch (note) {
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: /* for float32, that means TF32 */
        return p->type != TARN_FLOAT32 || p->tf32;
    case CUDNN_NUMERICAL_NOTE_FFT:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
        return !p->direct;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
        return false;
    default:
        return true;
    }
}

static const cuda_result no_engine = {TARN_UNSUPPORTED, "cuDNN",
                                      "no engine takes this convolution"};

static cuda_result try_engine(cudnnHandle_t handle, const conv_problem *p, descriptor choice,
                              conv_job *job) {
    struct conv_plan *plan = job->plan;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count, bytes;
    CHECK(create(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &plan->engine));
    CHECK(DNN(cudnnBackendGetAttribute, choice, CUDNN_ATTR_ENGINECFG_ENGINE,
              CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &plan->engine));
    CHECK(DNN(cudnnBackendGetAttribute, plan->engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
              CUDNN_TYPE_NUMERICAL_NOTE, COUNT_OF(notes), &count, notes));
    for (int64_t i = 0; i < min_i64(count, COUNT_OF(notes)); i++) {
        if (!is_allowed(notes[i], p))
            return no_engine;
    }
    CHECK(MAKE(EXECUTION_PLAN, &plan->runnable, ONE(EXECUTION_PLAN_HANDLE, HANDLE, &handle),
               ONE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, &choice)));
    CHECK(DNN(cudnnBackendGetAttribute, plan->runnable, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
              CUDNN_TYPE_INT64, 1, &count, &bytes));
    job->workspace_bytes = (size_t)bytes;
    return bytes <= LARGEST_WORKSPACE ? (cuda_result){0} : no_engine;
}

static cuda_result try_heuristics(cudnnHandle_t handle, const conv_problem *p,
                                  cudnnBackendHeurMode_t mode, conv_job *job) {
    struct conv_plan *plan = job->plan;
    int64_t offered, given;
    destroy(&plan->runnable);
    CHECK(MAKE(ENGINEHEUR, &plan->heuristics,
               ONE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, &plan->graph),
               ONE(ENGINEHEUR_MODE, HEUR_MODE, &mode)));
    CHECK(DNN(cudnnBackendGetAttribute, plan->heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
              CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &offered, NULL));
    offered = min_i64(offered, MOST_ENGINES);
    if (!offered)
        return no_engine;
    for (int64_t i = 0; i < offered; i++)
        CHECK(create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &plan->choices[i]));
    CHECK(DNN(cudnnBackendGetAttribute, plan->heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
              CUDNN_TYPE_BACKEND_DESCRIPTOR, offered, &given, plan->choices));
    cuda_result result = no_engine;
    for (int64_t i = 0; i < min_i64(offered, given) && result.code == TARN_UNSUPPORTED; i++)
        result = try_engine(handle, p, plan->choices[i], job);
    return result;
}

cuda_result plan_conv(cuda_queue *queue, const conv_problem *problem, conv_job *job) {
    struct conv_plan *plan = job->plan = calloc(1, sizeof *plan);
    if (!plan)
        return no_host_memory();
    for (int64_t id = 0; id < TENSORS; id++)
        CHECK(describe_tensor(plan, problem, id));
    CHECK(describe_window(plan, problem));
    CHECK(describe_operation(plan, problem));
    CHECK(open_cudnn(queue));
    CHECK(MAKE(OPERATIONGRAPH, &plan->graph,
               ONE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, &plan->operation),
               ONE(OPERATIONGRAPH_HANDLE, HANDLE, &queue->cudnn)));
    cuda_result result = try_heuristics(queue->cudnn, problem, CUDNN_HEUR_MODE_A, job);
    return result.code == TARN_UNSUPPORTED
               ? try_heuristics(queue->cudnn, problem, CUDNN_HEUR_MODE_FALLBACK, job)
               : result;
}

cuda_result launch_conv(cuda_queue *queue, const conv_job *job) {
    const int64_t ids[] = {X, W, Y};
    const void *const addresses[] = {job->x, job->w, job->y};
    descriptor operands = NULL;
    cuda_result result =
        MAKE(VARIANT_PACK, &operands, MANY(VARIANT_PACK_UNIQUE_IDS, INT64, TENSORS, ids),
             MANY(VARIANT_PACK_DATA_POINTERS, VOID_PTR, TENSORS, addresses),
             ONE(VARIANT_PACK_WORKSPACE, VOID_PTR, &job->workspace));
    if (!result.code)
        result = DNN(cudnnBackendExecute, queue->cudnn, job->plan->runnable, operands);
    destroy(&operands);
    return result;
}

void free_conv(void *object) {
    struct conv_plan *plan = object;
    if (!plan)
        return;
    destroy(&plan->runnable);
    destroy(&plan->engine);
    for (int i = 0; i < MOST_ENGINES; i++)
        destroy(&plan->choices[i]);
    destroy(&plan->heuristics);
    destroy(&plan->graph);
    destroy(&plan->operation);
    destroy(&plan->window);
    for (int id = 0; id < TENSORS; id++)
        destroy(&plan->tensors[id]);
    free(plan);
}
