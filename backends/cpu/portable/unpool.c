#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

#include <string.h>

/* Where several indices name one element, the last wins. */
static tarn_status *run_unpool(step *s) {
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    const int64_t *indices = s->call.in[1].data;
    int64_t count = tensor_count(x), limit = tensor_count(y);
    size_t size = tarn_dtype_size(x->type);
    char *to = y->data;
    const char *from = x->data;
    fill_tensor(y, &(uint64_t){0});
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] == -1)
            continue;
        if (indices[i] < 0 || indices[i] >= limit)
            return fail(TARN_INVALID_ARGUMENT,
                        "index %" PRId64 " is out of range for an output of shape %s", indices[i],
                        shape_format(&y->shape).text);
        copy_bytes(to + (size_t)indices[i] * size, from + (size_t)i * size, size);
    }
    return NULL;
}

const kernel portable_unpool_kernels[] = {
    {"MaxUnpool", .run = run_unpool},
    {0},
};
