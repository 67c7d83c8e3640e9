#include "backends/cpu/support/indices.h"

#include "backends/cpu/support/copy.h"
#include "base/parallel.h"

#include <stdatomic.h>

typedef struct screening {
    const tensor *indices;
    uint64_t length;
    atomic_bool doubtful;
} screening;

/* One of the two differences is negative for an index that is out of range. */
static void screen_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    screening *s = context;
    uint64_t signs = 0, length = s->length;
    const int64_t *wide = s->indices->data;
    const int32_t *narrow = s->indices->data;
    if (s->indices->type == TARN_INT64) {
#pragma omp simd reduction(| : signs)
        for (int64_t i = begin; i < end; i++)
            signs |= ((uint64_t)wide[i] + length) | (length - 1 - (uint64_t)wide[i]);
    } else {
        uint32_t own = 0, most = length < INT32_MAX ? (uint32_t)length : INT32_MAX;
#pragma omp simd reduction(| : own)
        for (int64_t i = begin; i < end; i++)
            own |= ((uint32_t)narrow[i] + most) | (most - 1 - (uint32_t)narrow[i]);
        signs = (uint64_t)own << 32;
    }
    if (signs >> 63)
        atomic_store(&s->doubtful, true);
}

/* Whether they would all fit the shortest of the axes. */
static bool are_surely_in_range(const tensor *indices, const int64_t *dims, int depth) {
    screening s = {indices, INT64_MAX};
    for (int k = 0; k < depth; k++)
        s.length = (uint64_t)min_i64((int64_t)s.length, dims[k]);
    parallel_for(tensor_count(indices), 1, screen_range, &s);
    return !atomic_load(&s.doubtful);
}

tarn_status *check_indices(const tensor *indices, const shape *data, int first_axis, int depth) {
    if (are_surely_in_range(indices, data->dims + first_axis, depth))
        return NULL;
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
    const tensor indices = *job.indices;
    int64_t count = tensor_count(&indices), bytes = job.slice_bytes;
    const char *from = job.from + begin / count * job.length * bytes;
    char *to = job.to + begin * bytes;
    for (int64_t i = begin % count; begin < end; i = 0, from += job.length * bytes) {
        int64_t stop = min_i64(count, i + end - begin);
        begin += stop - i;
        WITH_SIZE(bytes,
                  for (; i < stop; i++, to += size) copy_bytes(
                      to, from + (size_t)index_position(&indices, i, job.length) * size, size));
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
