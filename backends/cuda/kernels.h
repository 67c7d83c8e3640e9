/* Turning nodes into jobs. Each `prepare` finds its lane in the step. */
#ifndef TARN_BACKENDS_CUDA_KERNELS_H
#define TARN_BACKENDS_CUDA_KERNELS_H

#include "backends/cuda/driver.h"
#include "graph/ops/nn/pool.h"

typedef TARN_MUST_USE tarn_status *cuda_preparer(const prepare_context *context, step *s);

cuda_preparer cuda_prepare_pool, cuda_prepare_unpool;
cuda_preparer cuda_prepare_reduce, cuda_prepare_arg_extreme, cuda_prepare_cumulative,
    cuda_prepare_softmax, cuda_prepare_normalize;
cuda_preparer cuda_prepare_unary, cuda_prepare_broadcast, cuda_prepare_gated, cuda_prepare_clip,
    cuda_prepare_where, cuda_prepare_batch_norm, cuda_prepare_cast, cuda_prepare_fill,
    cuda_prepare_range, cuda_prepare_positions, cuda_prepare_key_mask;
cuda_preparer cuda_prepare_attention, cuda_prepare_cache, cuda_prepare_rotary,
    cuda_prepare_rotate_halves;
cuda_preparer cuda_prepare_view, cuda_prepare_concat, cuda_prepare_split, cuda_prepare_pad,
    cuda_prepare_triangle;
cuda_preparer cuda_prepare_gather, cuda_prepare_gather_elements, cuda_prepare_gather_tuples,
    cuda_prepare_resize;
cuda_preparer cuda_prepare_conv, cuda_prepare_conv_transpose, cuda_prepare_matmul;

/* For the driver's table. */
cuda_preparer cuda_prepare;
type_set cuda_kernel_types(const op_def *op);
TARN_MUST_USE tarn_status *cuda_prepare_copy(region *memory, step *s);

#define DECLINE_IF(condition, ...)                                                                 \
    do {                                                                                           \
        if (condition)                                                                             \
            return fail(TARN_UNSUPPORTED, __VA_ARGS__);                                            \
    } while (0)

/* Makes the step's state one zeroed job, to be run by `function`. */
#define NEW_JOB(context, s, job, function)                                                         \
    do {                                                                                           \
        NEW((context)->memory, job, 1);                                                            \
        (s)->state = (job);                                                                        \
        (s)->run = (function);                                                                     \
    } while (0)

/* The team for an output that takes `work` loads, where there are `outputs` such. */
int choose_team(int64_t work, int64_t outputs);

/* What cuDNN and cuBLAS ask of a product's inputs 0 and 1, and its output. */
TARN_MUST_USE tarn_status *check_library_limits(const call *c);

/* `p` has its axes in the order of memory. */
TARN_MUST_USE tarn_status *prepare_any_pool(const prepare_context *context, step *s, const pool *p,
                                            bool average);

/* Fills the geometry. `axes` are in ONNX's order, and both tensors have one layout. */
void describe_padding(const tensor *x, const tensor *y, const pad_axis *axes, pad_job *job);

static inline operand operand_of(const tensor *t) {
    return (operand){tensor_present(t) ? t->data : NULL, t->type};
}

static inline int element_size_of(const tensor *t) {
    return (int)tarn_dtype_size(t->type);
}

/* For operators with OP_FUSES: output = activation(output + beta * bias + residual). `bias_shape`
 * is what the bias broadcasts as. With `summed`, only the activation is left to do. */
void prepare_epilogue(const call *c, const shape *bias_shape, double beta, map_job *job);
TARN_MUST_USE tarn_status *run_epilogue(step *s, map_job *job, bool summed);

#endif
