/* Tensors of int32 or int64 positions, which count from the end when negative. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_INDICES_H
#define TARN_BACKENDS_CPU_SUPPORT_INDICES_H

#include "base/walk.h"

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

/* The offset in plain `data` of the slice that the `tuple`th row of `indices` selects, along the
 * axes from `first_axis` on. */
static inline int64_t tuple_offset(const tensor *indices, int64_t tuple, const shape *data,
                                   int first_axis, const int64_t *strides) {
    int64_t depth = indices->shape.dims[indices->shape.rank - 1], offset = 0;
    for (int k = 0, a = first_axis; k < depth; k++, a++)
        offset += index_position(indices, tuple * depth + k, data->dims[a]) * strides[a];
    return offset;
}

/* Pairs each of `indices` (operand 0) with the element of `data` (operand 1) that has the same
 * coordinates, but 0 along `axis`. */
walk walk_element_indices(const tensor *indices, const tensor *data, int axis);

/* ONNX's Gather, with checked indices, into plain memory. Threaded. */
void gather_along(const tensor *data, int axis, const tensor *indices, void *to);

#endif
