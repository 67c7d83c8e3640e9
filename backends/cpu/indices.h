/* Tensors of int32 or int64 positions, which count from the end when negative. */
#ifndef TARN_BACKENDS_CPU_INDICES_H
#define TARN_BACKENDS_CPU_INDICES_H

#include "base/tensor.h"

static inline int64_t index_value(const tensor *indices, int64_t offset) {
    return indices->type == TARN_INT64 ? ((const int64_t *)indices->data)[offset]
                                       : ((const int32_t *)indices->data)[offset];
}

/* The position along an axis of `length`, for an index that passed check_indices. */
static inline int64_t index_position(const tensor *indices, int64_t offset, int64_t length) {
    int64_t index = index_value(indices, offset);
    return index < 0 ? index + length : index;
}

/* Checks tuples of `depth` indices against `depth` axes of `data`, starting at `first_axis`. */
TARN_MUST_USE tarn_status *check_indices(const tensor *indices, const shape *data, int first_axis,
                                         int depth);

#endif
