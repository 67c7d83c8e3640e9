#include "base/tensor.h"

#include <string.h>

bool layouts_coincide(const shape *s) {
    return s->rank < 3 || s->dims[1] <= 1 || shape_span(s, 2, s->rank) <= 1 || s->dims[0] == 0;
}

const char *layout_name(layout l) {
    return l == LAYOUT_PLAIN ? "plain" : "channels_last";
}

void tensor_copy_rows(const tensor *to, const tensor *from) {
    size_t bytes = tensor_bytes(to);
    size_t matrices =
        to->capacity || from->capacity ? (size_t)shape_span(&to->shape, 0, to->shape.rank - 2) : 1;
    for (size_t i = 0; bytes && i < matrices; i++)
        memmove((char *)to->data + i * (tensor_extent(to) / matrices),
                (const char *)from->data + i * (tensor_extent(from) / matrices), bytes / matrices);
}

void tensor_strides(const tensor *t, int64_t *strides) {
    int64_t stride = 1;
    for (int position = t->shape.rank - 1; position >= 0; position--) {
        int axis = layout_axis(t->layout, t->shape.rank, position);
        strides[axis] = stride;
        stride *= t->shape.dims[axis];
    }
}

void tensor_broadcast_strides(const tensor *t, const shape *to, int64_t *strides) {
    int64_t own[MAX_RANK] = {0};
    tensor_strides(t, own);
    int extra = to->rank - t->shape.rank;
    for (int a = 0; a < to->rank; a++)
        strides[a] = a < extra || t->shape.dims[a - extra] == 1 ? 0 : own[a - extra];
}
