#include "backends/backend.h"
#include "base/parallel.h"
#include "graph/op.h"

#include <math.h>

static void clip_reals(const call *c, int64_t at, int64_t n) {
    double low = tensor_present(&c->in[1]) ? tensor_real(&c->in[1], 0) : -INFINITY;
    double high = tensor_present(&c->in[2]) ? tensor_real(&c->in[2], 0) : INFINITY;
    double x[NUMBER_BLOCK];
    load_reals(tensor_strip(&c->in[0], at, 1), x, n);
    for (int64_t i = 0; i < n; i++)
        x[i] = UNARY_CLAMP(x[i], low, high);
    store_reals(tensor_strip(&c->out[0], at, 1), x, n);
}

static void clip_integers(const call *c, int64_t at, int64_t n) {
    /* With its top bit flipped, a uint64 compares correctly as an int64. */
    int64_t flip = c->in[0].type == TARN_UINT64 ? INT64_MIN : 0;
    int64_t low = tensor_present(&c->in[1]) ? tensor_integer(&c->in[1], 0) ^ flip : INT64_MIN;
    int64_t high = tensor_present(&c->in[2]) ? tensor_integer(&c->in[2], 0) ^ flip : INT64_MAX;
    int64_t x[NUMBER_BLOCK];
    load_integers(tensor_strip(&c->in[0], at, 1), x, n);
    for (int64_t i = 0; i < n; i++)
        x[i] = clamp_i64(x[i] ^ flip, low, high) ^ flip;
    store_integers(tensor_strip(&c->out[0], at, 1), x, n);
}

static void clip_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK)
        (dtype_is_float(c->in[0].type) ? clip_reals
                                       : clip_integers)(c, at, min_i64(NUMBER_BLOCK, end - at));
}

static tarn_status *run_clip(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 2, clip_range, &s->call);
    return NULL;
}

const kernel reference_clip_kernels[] = {
    {"Clip", .run = run_clip},
    {0},
};
