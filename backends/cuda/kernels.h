/* Turning nodes into jobs. Each `prepare` finds its lane in the step. */
#ifndef TARN_BACKENDS_CUDA_KERNELS_H
#define TARN_BACKENDS_CUDA_KERNELS_H

#include "backends/cuda/device.h"

typedef TARN_MUST_USE tarn_status *cuda_preparer(region *memory, step *s);

cuda_preparer cuda_prepare_pool, cuda_prepare_reduce, cuda_prepare_unpool;
cuda_preparer cuda_prepare_unary, cuda_prepare_broadcast, cuda_prepare_clip, cuda_prepare_where,
    cuda_prepare_batch_norm, cuda_prepare_cast, cuda_prepare_softmax;
cuda_preparer cuda_prepare_view, cuda_prepare_concat, cuda_prepare_split, cuda_prepare_pad;
cuda_preparer cuda_prepare_conv, cuda_prepare_matmul;

#define DECLINE_IF(condition, ...)                                                                 \
    do {                                                                                           \
        if (condition)                                                                             \
            return fail(TARN_UNSUPPORTED, __VA_ARGS__);                                            \
    } while (0)

/* The team for an output that takes `work` loads, where there are `outputs` such. */
int choose_team(int64_t work, int64_t outputs);

static inline map_operand map_operand_of(const tensor *t) {
    return (map_operand){tensor_present(t) ? t->data : NULL, t->type};
}

/* For operators with OP_FUSES: output = activation(output + beta * bias + residual). `bias_shape`
 * is what the bias broadcasts as. */
void prepare_epilogue(const call *c, const shape *bias_shape, double beta, map_job *job);
TARN_MUST_USE tarn_status *run_epilogue(step *s, map_job *job);

#endif
