/* Operators that read by index. */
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

typedef struct picking {
    const call *call;
    atomic_bool out_of_range;
} picking;

/* Of one run of the indices. False at one that is out of range. */
static inline __attribute__((always_inline)) bool pick_run(const call *c, const cursor *run,
                                                           int64_t step, int64_t stride,
                                                           tarn_dtype index_type, size_t size) {
    const tensor indices = {index_type, .data = c->in[1].data};
    int64_t length = c->in[0].shape.dims[call_axis(c)], line = run->offset[1];
    char *to = c->out[0].data;
    const char *from = c->in[0].data;
#pragma GCC unroll 4
    for (int64_t at = run->offset[0], stop = at + run->length; at < stop; at++, line += step) {
        int64_t position = index_value(&indices, at);
        if (__builtin_expect((uint64_t)position >= (uint64_t)length, 0)) {
            if (position >= length || position < -length)
                return false;
            position += length;
        }
        copy_bytes(to + (size_t)at * size, from + (size_t)(line + position * stride) * size, size);
    }
    return true;
}

static void pick_elements(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    picking *p = context;
    const call *c = p->call;
    const tensor *data = &c->in[0], *indices = &c->in[1];
    walk w = walk_element_indices(indices, data, call_axis(c));
    int64_t stride = shape_span(&data->shape, call_axis(c) + 1, data->shape.rank),
            step = walk_step(&w, 1);
    size_t size = tarn_dtype_size(data->type);
    bool sound = true;
    for (cursor run = cursor_start(&w, begin, end); run.length && sound; cursor_next(&w, &run))
        sound = indices->type == TARN_INT64 && size == 4
                    ? pick_run(c, &run, step, stride, TARN_INT64, 4)
                    : pick_run(c, &run, step, stride, indices->type, size);
    if (!sound)
        atomic_store(&p->out_of_range, true);
}

static tarn_status *run_gather_elements(step *s) {
    picking p = {&s->call};
    parallel_for(tensor_count(s->call.out), 2, pick_elements, &p);
    return atomic_load(&p.out_of_range)
               ? check_indices(&s->call.in[1], &s->call.in[0].shape, call_axis(&s->call), 1)
               : NULL;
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
