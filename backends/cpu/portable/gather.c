/* Operators that read by index. Indices are checked first, so that the threads cannot fail. */
#include "graph/ops/movement/gather.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/indices.h"
#include "base/parallel.h"

static tarn_status *run_gather(step *s) {
    const call *c = &s->call;
    TRY(check_indices(&c->in[1], &c->in[0].shape, call_axis(c), 1));
    gather_along(&c->in[0], call_axis(c), &c->in[1], c->out[0].data);
    return NULL;
}

/* An embedding table is read where it lies in the file. */
static tarn_status *prepare_gather(prepare_context *context, step *s) {
    (void)context;
    s->unaligned_inputs = INPUT(0);
    s->run = run_gather;
    return NULL;
}

static void pick_elements(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *data = &c->in[0], indices = c->in[1];
    int axis = call_axis(c);
    walk w = walk_element_indices(&indices, data, axis);
    int64_t length = data->shape.dims[axis], bytes = (int64_t)tarn_dtype_size(data->type);
    int64_t stride = shape_span(&data->shape, axis + 1, data->shape.rank), step = walk_step(&w, 1);
    char *to = c->out[0].data;
    const char *from = data->data;
    for (cursor run = cursor_start(&w, begin, end); run.length; cursor_next(&w, &run)) {
        int64_t at = run.offset[0], stop = at + run.length, line = run.offset[1];
        WITH_SIZE(bytes,
                  for (; at < stop; at++, line += step) copy_bytes(
                      to + (size_t)at * size,
                      from + (size_t)(line + index_position(&indices, at, length) * stride) * size,
                      size));
    }
}

static tarn_status *run_gather_elements(step *s) {
    call *c = &s->call;
    TRY(check_indices(&c->in[1], &c->in[0].shape, call_axis(c), 1));
    parallel_for(tensor_count(&c->out[0]), 2, pick_elements, c);
    return NULL;
}

static void gather_tuples(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *data = &c->in[0], *indices = &c->in[1];
    int axis = call_axis(c), last = indices->shape.rank - 1;
    int64_t strides[MAX_RANK], size = (int64_t)tarn_dtype_size(data->type);
    tensor_strides(data, strides);
    int64_t bytes = shape_span(&c->out[0].shape, last, c->out[0].shape.rank) * size;
    int64_t per_batch = shape_span(&indices->shape, axis, last);
    int64_t batch_stride = shape_span(&data->shape, axis, data->shape.rank);
    for (int64_t tuple = begin; tuple < end; tuple++) {
        int64_t source = tuple / per_batch * batch_stride +
                         tuple_offset(indices, tuple, &data->shape, axis, strides);
        copy_bytes((char *)c->out[0].data + tuple * bytes, (const char *)data->data + source * size,
                   (size_t)bytes);
    }
}

static tarn_status *run_gather_nd(step *s) {
    call *c = &s->call;
    const shape *indices = &c->in[1].shape;
    TRY(check_indices(&c->in[1], &c->in[0].shape, call_axis(c),
                      (int)indices->dims[indices->rank - 1]));
    int64_t tuples = shape_span(indices, 0, indices->rank - 1);
    parallel_for(tuples, tensor_count(&c->out[0]) / tuples + 4, gather_tuples, c);
    return NULL;
}

const kernel portable_gather_kernels[] = {
    {"Gather", prepare_gather},
    {"GatherElements", .run = run_gather_elements},
    {"GatherND", .run = run_gather_nd},
    {0},
};
