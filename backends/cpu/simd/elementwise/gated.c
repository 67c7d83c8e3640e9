/* Engine "gated" on float32. */
#include "backends/backend.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

static void gate_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    /* The activations stay in cache until they are multiplied. */
    enum { PIECE = 2048 };
    const call *c = context;
    for (int64_t at = begin; at < end; at += PIECE) {
        const float *value = (const float *)c->in[1].data + at;
        float *y = (float *)c->out[0].data + at;
        int64_t count = min_i64(PIECE, end - at);
        SIMD(unary_span)(c->params, (const float *)c->in[0].data + at, y, count);
        FOR_VECTORS(count,
                    vstore_lanes(y + i, vload_lanes(y + i, n) * vload_lanes(value + i, n), n));
    }
}

static tarn_status *run_gated(step *s) {
    parallel_for(tensor_count(s->call.out), 6, gate_range, &s->call);
    return NULL;
}

static tarn_status *prepare_gated(prepare_context *context, step *s) {
    (void)context;
    if (s->call.in[0].type != TARN_FLOAT32 || !SIMD(has_unary_span)(s->call.params))
        return declined();
    step_use_layout(s, s->call.in[0].layout);
    s->run = run_gated;
    return NULL;
}

const kernel SIMD(gated_kernels)[] = {{"gated", prepare_gated, KERNEL_PICKS_LAYOUTS}, {0}};
