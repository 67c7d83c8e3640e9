/* Cuts the output into lines, and those into stretches. */
#include "backends/cpu/simd/depthwise/depthwise.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

/* `index` counts the output's lines over the batch. */
static void list_lines(const depthwise *layer, const float *x, int64_t index, stretch *s) {
    const window_axis *axes = layer->window->axes;
    int last = layer->window->rank - 1;
    int64_t step = axes[last].in * layer->channels, tap_step = axes[last].kernel;
    s->line_count = 1;
    s->lines[0].x = x;
    s->lines[0].tap = 0;
    for (int a = last - 1; a >= 0; a--) {
        taps t = window_taps(&axes[a], index % axes[a].out);
        index /= axes[a].out;
        for (int64_t j = t.count - 1; j >= 0; j--) {
            for (int64_t i = 0, to = j * s->line_count; i < s->line_count; i++, to++) {
                s->lines[to].x = s->lines[i].x + (t.first + j * axes[a].dilation) * step;
                s->lines[to].tap = s->lines[i].tap + (t.skipped + j) * tap_step;
            }
        }
        s->line_count *= t.count;
        step *= axes[a].in;
        tap_step *= axes[a].kernel;
    }
    for (int64_t i = 0; i < s->line_count; i++)
        s->lines[i].x += index * step;
}

static void convolve_lines(const depthwise *layer, const call *c, int64_t begin, int64_t end) {
    const window_axis *a = &layer->window->axes[layer->window->rank - 1];
    const unary *activation = &c->fused.activation;
    const tensor *bias = call_bias(c);
    stretch s = {layer->channels, layer->taps, .weights = layer->weights,
                 .bias = tensor_present(bias) ? bias->data : NULL,
                 .bounds = clamp_bounds_of(activation)};
    int64_t width = ceil_div(a->out, ceil_div(a->out, STRETCH_OUTPUTS));
    for (int64_t line = begin; line < end; line++) {
        list_lines(layer, c->in[0].data, line, &s);
        for (int64_t o = 0; o < a->out; o += width) {
            s.outputs = min_i64(width, a->out - o);
            int64_t start = o * a->stride - a->pad_begin;
            int64_t length = (s.outputs - 1) * a->stride + a->kernel;
            s.start = start * layer->channels;
            s.real =
                (1u << clamp_i64(a->in - start, 0, length)) - (1u << clamp_i64(-start, 0, length));
            s.y = (float *)c->out[0].data + (line * a->out + o) * layer->channels;
            layer->sum(&s);
            if (!is_clamp(activation))
                SIMD(unary_span)(activation, s.y, s.y, s.outputs * layer->channels);
        }
    }
}

static void convolve_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    convolve_lines(s->state, &s->call, begin, end);
}

tarn_status *SIMD(run_depthwise)(step *s) {
    const depthwise *layer = s->state;
    int64_t line = layer->window->axes[layer->window->rank - 1].out * layer->channels;
    parallel_for(tensor_count(&s->call.out[0]) / line, line * layer->taps / 4, convolve_range, s);
    return NULL;
}

void SIMD(depthwise_band)(const void *state, const band *b) {
    const shape *out = &b->call->out->shape;
    int64_t each = shape_span(out, 3, out->rank - 1), before = b->sample * out->dims[2];
    convolve_lines(state, b->call, (before + b->begin) * each, (before + b->end) * each);
}
