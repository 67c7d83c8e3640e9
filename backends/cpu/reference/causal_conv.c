/* CausalConvWithState: a depthwise convolution over the past state followed by the input. */
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

#include <math.h>

/* Negative times are in the past state. */
static double sample_at(const call *c, int64_t row, int64_t time) {
    if (time >= 0)
        return element_get(&c->in[0], row * c->in[0].shape.dims[2] + time);
    const tensor *past = &c->in[CAUSAL_PAST];
    return tensor_present(past) ? element_get(past, (row + 1) * past->shape.dims[2] + time) : 0;
}

static void convolve_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const causal_conv_params *p = c->params;
    int64_t length = c->in[0].shape.dims[2], taps = c->in[1].shape.dims[2];
    int64_t past = (taps - 1) * p->dilation;
    for (int64_t row = begin; row < end; row++) {
        int64_t channel = row % c->in[0].shape.dims[1];
        for (int64_t t = 0; t < length; t++) {
            double sum = element_or_zero(call_bias(c), channel);
            for (int64_t k = 0; k < taps; k++)
                sum += element_get(&c->in[1], channel * taps + k) *
                       sample_at(c, row, t - past + k * p->dilation);
            element_put(&c->out[0], row * length + t, p->silu ? sum / (1 + exp(-sum)) : sum);
        }
        for (int64_t k = 0; k < past && tensor_present(&c->out[1]); k++)
            element_put(&c->out[1], row * past + k, sample_at(c, row, length - past + k));
    }
}

static tarn_status *run_causal_conv(step *s) {
    const shape *in = &s->call.in[0].shape;
    parallel_for(shape_span(in, 0, 2),
                 min_i64(in->dims[2] + 1, 1 << 20) * s->call.in[1].shape.dims[2], convolve_rows,
                 &s->call);
    return NULL;
}

const kernel reference_causal_conv_kernels[] = {{"CausalConvWithState", .run = run_causal_conv},
                                                {0}};
