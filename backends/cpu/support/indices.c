#include "backends/cpu/support/indices.h"

#include "backends/cpu/support/copy.h"
#include "base/parallel.h"

tarn_status *check_indices(const tensor *indices, const shape *data, int first_axis, int depth) {
    int64_t count = tensor_count(indices);
    for (int k = 0; k < depth; k++) {
        int64_t length = data->dims[first_axis + k];
        for (int64_t i = k; i < count; i += depth) {
            int64_t index = index_value(indices, i);
            if (index < -length || index >= length)
                return fail(TARN_INVALID_ARGUMENT,
                            "index %" PRId64 " is out of range for axis %d of shape %s", index,
                            first_axis + k, shape_format(data).text);
        }
    }
    return NULL;
}

walk walk_element_indices(const tensor *indices, const tensor *data, int axis) {
    walk w = {.rank = indices->shape.rank};
    memcpy(w.dims, indices->shape.dims, sizeof indices->shape.dims);
    tensor_strides(indices, w.strides[0]);
    tensor_strides(data, w.strides[1]);
    w.strides[1][axis] = 0;
    walk_simplify(&w);
    return w;
}

typedef struct gather_job {
    const tensor *indices;
    int64_t length; /* of the axis */
    int64_t slice_bytes;
    char *to;
    const char *from;
} gather_job;

static void gather_slices(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    gather_job job = *(const gather_job *)context;
    int64_t count = tensor_count(job.indices), bytes = job.slice_bytes;
    const char *from = job.from + begin / count * job.length * bytes;
    for (int64_t slice = begin, i = begin % count; slice < end; slice++) {
        copy_bytes(job.to + slice * bytes,
                   from + index_position(job.indices, i, job.length) * bytes, (size_t)bytes);
        if (++i == count) {
            i = 0;
            from += job.length * bytes;
        }
    }
}

void gather_along(const tensor *data, int axis, const tensor *indices, void *to) {
    int64_t slice = shape_span(&data->shape, axis + 1, data->shape.rank);
    gather_job job = {indices, data->shape.dims[axis], slice * (int64_t)tarn_dtype_size(data->type),
                      to, data->data};
    if (slice)
        parallel_for(shape_span(&data->shape, 0, axis) * tensor_count(indices), slice,
                     gather_slices, &job);
}
