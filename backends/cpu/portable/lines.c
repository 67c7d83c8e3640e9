/* ReverseSequence and Trilu. */
#include "graph/ops/movement/lines.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

static tarn_status *run_reverse(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int batch_axis = ((const reverse_params *)s->call.params)->batch_axis;
    int64_t strides[MAX_RANK], steps = in->shape.dims[1 - batch_axis];
    tensor_strides(in, strides);
    size_t bytes = (size_t)strides[1] * tarn_dtype_size(in->type);
    for (int64_t batch = 0; batch < in->shape.dims[batch_axis]; batch++) {
        int64_t length = tensor_integer(&s->call.in[1], batch), at = batch * strides[batch_axis];
        if (length < 0 || length > steps)
            return fail(TARN_INVALID_ARGUMENT,
                        "sequence_lens holds %" PRId64 "; expected 0 to %" PRId64, length, steps);
        for (int64_t t = 0, stride = strides[1 - batch_axis]; t < steps; t++)
            copy_bytes(tensor_at(out, at + t * stride),
                       tensor_at(in, at + (t < length ? length - 1 - t : t) * stride), bytes);
    }
    return NULL;
}

static tarn_status *run_triangle(step *s) {
    const tensor *in = &s->call.in[0], *diagonal = &s->call.in[1];
    bool upper = ((const triangle_params *)s->call.params)->upper;
    int64_t rows = in->shape.dims[in->shape.rank - 2], columns = in->shape.dims[in->shape.rank - 1];
    int64_t k =
        tensor_present(diagonal) ? clamp_i64(tensor_integer(diagonal, 0), -rows, columns) : 0;
    size_t size = tarn_dtype_size(in->type);
    memset(s->call.out[0].data, 0, tensor_bytes(in));
    for (int64_t row = 0, count = tensor_count(in) / columns; row < count; row++) {
        int64_t border = clamp_i64(row % rows + k + !upper, 0, columns);
        int64_t at = row * columns + (upper ? border : 0), kept = upper ? columns - border : border;
        memcpy(tensor_at(&s->call.out[0], at), tensor_at(in, at), (size_t)kept * size);
    }
    return NULL;
}

const kernel portable_line_kernels[] = {
    {"ReverseSequence", .run = run_reverse},
    {"Trilu", .run = run_triangle},
    {0},
};
