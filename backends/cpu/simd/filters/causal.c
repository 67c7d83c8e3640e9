/* float32 CausalConvWithState. */
#include "backends/cpu/simd/filters/filter.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

/* The past state and the input of one row, and then its sums, each with room for whole vectors. */
static int64_t thread_floats(const call *c) {
    int64_t past = (c->in[1].shape.dims[2] - 1) * ((const causal_conv_params *)c->params)->dilation;
    return round_up(past + 2 * (c->in[0].shape.dims[2] + LANES), 16);
}

/* Its elements are too few to repay a call, or to be read as a vector just after they are written.
 */
INLINE void step_row(const filter *f, const float *history, const float *x, int64_t past,
                     float bias, float *y, float *state) {
    float sum = bias + f->weights[f->taps - 1] * *x;
    for (int64_t t = 0; t < f->taps - 1; t++)
        sum += f->weights[t] * history[f->offsets[t]];
    *y = sum;
    for (int64_t i = 0; state && i < past; i++)
        state[i] = *(i + 1 < past ? history + i + 1 : x);
}

static void convolve_rows(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const call *c = &s->call;
    const causal_conv_params *p = c->params;
    int64_t channels = c->in[0].shape.dims[1], length = c->in[0].shape.dims[2];
    filter f = {NULL, s->state, c->in[1].shape.dims[2], 1};
    int64_t past = (f.taps - 1) * p->dilation;
    float *line = memset((float *)s->scratch + thread * thread_floats(c), 0,
                         (size_t)thread_floats(c) * sizeof(float));
    float *sums = line + past + length + LANES, *out = c->out[0].data;
    const float *biases = tensor_present(call_bias(c)) ? call_bias(c)->data : NULL;
    const float *histories =
        past && tensor_present(&c->in[CAUSAL_PAST]) ? c->in[CAUSAL_PAST].data : NULL;
    float *states = past && tensor_present(&c->out[1]) ? c->out[1].data : NULL;
    const unary activation = {p->silu ? UNARY_Swish : UNARY_None, 1};
    for (int64_t row = begin, channel = begin % channels; row < end;
         row++, channel = channel + 1 < channels ? channel + 1 : 0) {
        const float *x = (const float *)c->in[0].data + row * length;
        float bias = biases ? biases[channel] : 0;
        f.weights = (const float *)c->in[1].data + channel * f.taps;
        if (length == 1) {
            step_row(&f, histories ? histories + row * past : line, x, past, bias, out + row,
                     states ? states + row * past : NULL);
            continue;
        }
        if (histories)
            memcpy(line, histories + row * past, (size_t)past * sizeof *line);
        memcpy(line + past, x, (size_t)length * sizeof *line);
        for (int64_t i = 0; i < length; i += LANES)
            vstore(sums + i, vsplat(bias));
        SIMD(apply_filter)(&f, line, sums, length);
        SIMD(unary_span)(&activation, sums, out + row * length, length);
        if (states)
            memcpy(states + row * past, line + length, (size_t)past * sizeof *line);
    }
    if (length == 1)
        SIMD(unary_span)(&activation, out + begin, out + begin, end - begin);
}

static tarn_status *run_causal_conv(step *s) {
    const shape *in = &s->call.in[0].shape;
    parallel_for(shape_span(in, 0, 2), 4 * in->dims[2] + 16, convolve_rows, s);
    return NULL;
}

static tarn_status *prepare_causal_conv(prepare_context *context, step *s) {
    enum { LARGEST_DILATION = 1 << 12 };
    size_t at_start;
    if (s->call.in[0].type != TARN_FLOAT32 || !tensor_count(s->call.in) ||
        ((const causal_conv_params *)s->call.params)->dilation > LARGEST_DILATION)
        return declined();
    int64_t *offsets, taps = s->call.in[1].shape.dims[2];
    NEW(context->memory, offsets, (size_t)taps);
    for (int64_t t = 0; t < taps; t++)
        offsets[t] = t * ((const causal_conv_params *)s->call.params)->dilation;
    s->state = offsets;
    s->run = run_causal_conv;
    return scratch_reserve(s, parallel_threads(), thread_floats(&s->call), sizeof(float),
                           &at_start);
}

const kernel SIMD(causal_conv_kernels)[] = {{"CausalConvWithState", prepare_causal_conv}, {0}};
