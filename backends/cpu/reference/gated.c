/* Engine "gated". */
#include "backends/backend.h"
#include "backends/cpu/reference/unary.h"
#include "base/parallel.h"

static void gate_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK) {
        double gate[NUMBER_BLOCK], value[NUMBER_BLOCK];
        int64_t n = min_i64(NUMBER_BLOCK, end - at);
        load_reals(tensor_strip(&c->in[0], at, 1), gate, n);
        load_reals(tensor_strip(&c->in[1], at, 1), value, n);
        for (int64_t i = 0; i < n; i++)
            value[i] *= reference_unary(c->params, gate[i]);
        store_reals(tensor_strip(c->out, at, 1), value, n);
    }
}

static tarn_status *run_gated(step *s) {
    parallel_for(tensor_count(s->call.out), 16, gate_range, &s->call);
    return NULL;
}

const kernel reference_gated_kernels[] = {{"gated", .run = run_gated}, {0}};
