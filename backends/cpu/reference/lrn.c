#include "backends/backend.h"
#include "base/parallel.h"
#include "graph/ops/nn/channel_norm.h"

static void lrn_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const lrn_params *p = c->params;
    const shape *in = &c->in[0].shape;
    int64_t channels = in->dims[1], inner = shape_span(in, 2, in->rank);
    for (int64_t plane = begin; plane < end; plane++) {
        int64_t channel = plane % channels;
        int64_t first = plane - min_i64(channel, (p->size - 1) / 2);
        int64_t last = plane + min_i64(channels - 1 - channel, p->size / 2);
        for (int64_t at = 0; at < inner; at += NUMBER_BLOCK) {
            double x[NUMBER_BLOCK], squares[NUMBER_BLOCK] = {0};
            int64_t n = min_i64(NUMBER_BLOCK, inner - at);
            for (int64_t neighbour = first; neighbour <= last; neighbour++) {
                load_reals(tensor_strip(c->in, neighbour * inner + at, 1), x, n);
                for (int64_t i = 0; i < n; i++)
                    squares[i] += x[i] * x[i];
            }
            load_reals(tensor_strip(c->in, plane * inner + at, 1), x, n);
            for (int64_t i = 0; i < n; i++)
                x[i] /= pow(p->bias + p->alpha / (double)p->size * squares[i], p->beta);
            store_reals(tensor_strip(c->out, plane * inner + at, 1), x, n);
        }
    }
}

static tarn_status *run_lrn(step *s) {
    const shape *in = &s->call.in[0].shape;
    parallel_for(shape_span(in, 0, 2), 16 * shape_span(in, 2, in->rank), lrn_range, &s->call);
    return NULL;
}

const kernel reference_lrn_kernels[] = {
    {"LRN", .run = run_lrn},
    {0},
};
