/* Concat and Split: one strided copy for each part, in whatever layout it has. */
#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "graph/ops/axis.h"
#include "graph/ops/movement/append.h"

/* Copies between `part` and the stretch of `whole` that begins at `start` along `axis`. */
static void copy_part(const tensor *whole, int axis, int64_t start, const tensor *part, bool join) {
    if (!tensor_count(part))
        return;
    walk w = {.rank = whole->shape.rank};
    int64_t *whole_strides = w.strides[join ? 0 : 1];
    memcpy(w.dims, part->shape.dims, sizeof part->shape.dims);
    tensor_strides(whole, whole_strides);
    tensor_strides(part, w.strides[join ? 1 : 0]);
    char *place = tensor_at(whole, start * whole_strides[axis]);
    copy_strided(&w, tarn_dtype_size(whole->type), join ? place : part->data,
                 join ? part->data : place);
}

static tarn_status *run_concat(step *s) {
    int axis = call_axis(&s->call);
    int64_t start = 0;
    for (const tensor *in = s->call.in; in < s->call.in + s->call.inputs; in++) {
        if (in->data != s->call.out[0].data)
            copy_part(&s->call.out[0], axis, start, in, true);
        start += tensor_count(in) ? in->shape.dims[axis] : 0; /* an empty one may lack the axis */
    }
    return NULL;
}

static tarn_status *run_append(step *s) {
    const tensor *whole = &s->call.out[0];
    copy_part(whole, whole->shape.rank - 2, ((const append_params *)s->call.params)->first_row,
              &s->call.in[1], true);
    return NULL;
}

static tarn_status *run_split(step *s) {
    const tensor *in = &s->call.in[0], *sizes = &s->call.in[1];
    int axis = call_axis(&s->call);
    int64_t start = 0, equal_size = ceil_div(in->shape.dims[axis], s->call.outputs);
    for (int i = 0; i < s->call.outputs; i++) {
        /* An output that is left out has no shape, but still takes its share. */
        if (tensor_present(&s->call.out[i]))
            copy_part(in, axis, start, &s->call.out[i], false);
        start += tensor_present(sizes) ? tensor_integer(sizes, i) : equal_size;
    }
    return NULL;
}

static tarn_status *prepare_concat(prepare_context *context, step *s) {
    (void)context;
    tensor *out = &s->call.out[0];
    int64_t channels_last = 0;
    for (const tensor *in = s->call.in; in < s->call.in + s->call.inputs; in++) {
        if (in->layout == LAYOUT_CHANNELS_LAST)
            channels_last += tensor_count(in);
    }
    out->layout = 2 * channels_last >= tensor_count(out) ? LAYOUT_CHANNELS_LAST : LAYOUT_PLAIN;
    s->is_view = s->call.inputs == 1;
    s->unaligned_inputs = s->is_view ? 0 : UINT32_MAX;
    s->run = run_concat;
    return NULL;
}

static tarn_status *prepare_split(prepare_context *context, step *s) {
    (void)context;
    for (int i = 0; i < s->call.outputs; i++) {
        s->call.out[i].layout = s->call.in[0].layout;
    }
    s->unaligned_inputs = UINT32_MAX;
    s->run = run_split;
    return NULL;
}

const kernel portable_concat_kernels[] = {
    {"Concat", prepare_concat, KERNEL_PICKS_LAYOUTS},
    {"Split", prepare_split, KERNEL_PICKS_LAYOUTS},
    {"append", .run = run_append},
    {0},
};
