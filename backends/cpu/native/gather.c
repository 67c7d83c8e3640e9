/* Operators that read by index. Indices are checked first, so that the threads cannot fail. */
#include "backends/backend.h"
#include "backends/cpu/copy.h"
#include "backends/cpu/indices.h"
#include "base/parallel.h"
#include "graph/ops/axis.h"

static void gather_slices(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *data = &c->in[0], *indices = &c->in[1];
    int axis = call_axis(c);
    int64_t length = data->shape.dims[axis], count = tensor_count(indices);
    int64_t bytes =
        shape_span(&data->shape, axis + 1, data->shape.rank) * (int64_t)tarn_dtype_size(data->type);
    const char *from = (const char *)data->data + begin / count * length * bytes;
    char *to = c->out[0].data;
    for (int64_t slice = begin, i = begin % count; slice < end; slice++) {
        copy_bytes(to + slice * bytes, from + index_position(indices, i, length) * bytes,
                   (size_t)bytes);
        if (++i == count) {
            i = 0;
            from += length * bytes;
        }
    }
}

static tarn_status *run_gather(step *s) {
    call *c = &s->call;
    const shape *data = &c->in[0].shape;
    TRY(check_indices(&c->in[1], data, call_axis(c), 1));
    int64_t slice = shape_span(data, call_axis(c) + 1, data->rank);
    parallel_for(tensor_count(&c->out[0]) / slice, slice, gather_slices, c);
    return NULL;
}

/* An embedding table is read where it lies in the file. */
static tarn_status *prepare_gather(prepare_context *context, step *s) {
    (void)context;
    s->unaligned_inputs = INPUT(0);
    s->run = run_gather;
    return NULL;
}

const kernel native_gather_kernels[] = {
    {"Gather", prepare_gather},
    {0},
};
