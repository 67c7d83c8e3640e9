#include "backends/backend.h"
#include "backends/cpu/support/copy.h"

#include <string.h>

/* Where several indices name one element, the last wins. */
static inline __attribute__((always_inline)) tarn_status *place_all(const call *c, size_t size) {
    const tensor *x = &c->in[0], *y = &c->out[0];
    const int64_t *indices = c->in[1].data;
    int64_t count = tensor_count(x), limit = tensor_count(y);
    char *to = y->data;
    const char *from = x->data;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = indices[i];
        if (__builtin_expect((uint64_t)index < (uint64_t)limit, true))
            copy_bytes(to + (size_t)index * size, from + (size_t)i * size, size);
        else if (index != -1)
            return fail(TARN_INVALID_ARGUMENT,
                        "index %" PRId64 " is out of range for an output of shape %s", index,
                        shape_format(&y->shape).text);
    }
    return NULL;
}

static tarn_status *run_unpool(step *s) {
    fill_tensor(s->call.out, &(uint64_t){0});
    WITH_SIZE(tarn_dtype_size(s->call.in[0].type), return place_all(&s->call, size));
}

const kernel portable_unpool_kernels[] = {
    {"MaxUnpool", .run = run_unpool},
    {0},
};
