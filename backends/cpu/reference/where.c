#include "backends/backend.h"
#include "base/parallel.h"
#include "base/walk.h"

#include <string.h>

static inline void choose_run(const step *s, const cursor *c, size_t size) {
    const walk *w = s->state;
    const uint8_t *condition = (const uint8_t *)s->call.in[0].data + c->offset[1];
    const char *yes = tensor_at(&s->call.in[1], c->offset[2]);
    const char *no = tensor_at(&s->call.in[2], c->offset[3]);
    char *out = tensor_at(&s->call.out[0], c->offset[0]);
    int64_t condition_step = walk_step(w, 1), yes_step = walk_step(w, 2) * (int64_t)size,
            no_step = walk_step(w, 3) * (int64_t)size;
    for (int64_t i = 0, n = c->length; i < n; i++)
        memcpy(out + i * (int64_t)size,
               condition[i * condition_step] ? yes + i * yes_step : no + i * no_step, size);
}

static void where_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    size_t size = tarn_dtype_size(s->call.out[0].type);
    for (cursor c = cursor_start(s->state, begin, end); c.length; cursor_next(s->state, &c)) {
        /* A constant size makes each copy one move. */
        if (size == 4)
            choose_run(s, &c, 4);
        else if (size == 8)
            choose_run(s, &c, 8);
        else
            choose_run(s, &c, size);
    }
}

static tarn_status *run_where(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 2, where_range, s);
    return NULL;
}

static tarn_status *prepare_where(prepare_context *context, step *s) {
    walk *w;
    NEW(context->memory, w, 1);
    *w = walk_broadcast(&s->call.out[0], s->call.in, 3);
    s->state = w;
    s->run = run_where;
    return NULL;
}

const kernel reference_where_kernels[] = {
    {"Where", prepare_where},
    {0},
};
