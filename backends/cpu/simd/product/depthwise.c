/* Depthwise float32 convolution, channels-last, for the usual windows along the last axis. A few
 * outputs of a line are summed at once, so that each input is loaded once for all that hold it. */
#include "backends/cpu/simd/product/tile.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv.h"

/* Kernel and stride along the last axis. */
#define WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1) X(7, 2)

#define UNROLLED _Pragma("GCC unroll 32")

enum { WIDTH = 8, MAX_KERNEL = 7, MOST_LINES = 64 };

/* Up to WIDTH neighbouring outputs, with all their channels. Sizes count floats. */
typedef struct stretch {
    int64_t channels, taps, outputs;
    const float *weights; /* [vector of channels][tap][lane] */
    const float *bias;
    clamp_bounds bounds;
    /* The lines of input under the window, and the first tap of each. */
    int64_t line_count;
    struct {
        const float *x;
        int64_t tap;
    } lines[MOST_LINES];
    int64_t start; /* of the first window in a line */
    uint32_t real; /* a bit for each position from there on that is not padding */
    float *y;
} stretch;

typedef void summer(const stretch *s);

typedef struct depthwise {
    const call *call;
    const window *window;
    int64_t channels, taps;
    float *weights;
    summer *sum;
} depthwise;

/* The last vector of channels overlaps the one before. */
static int64_t first_channel(int64_t channels, int64_t vector) {
    return min_i64(vector * LANES, channels - LANES);
}

INLINE void sum_stretch(const int kernel, const int stride, const bool inside, const stretch *s) {
    int64_t channels = s->channels;
    uint32_t real = s->real;
    for (int64_t vector = 0; vector * LANES < channels; vector++) {
        int64_t channel = first_channel(channels, vector);
        vfloat sums[WIDTH], bias = s->bias ? vload(s->bias + channel) : vsplat(0);
        UNROLLED for (int o = 0; o < WIDTH; o++) sums[o] = bias;
        for (int64_t line = 0; line < s->line_count; line++) {
            const float *from = s->weights + (vector * s->taps + s->lines[line].tap) * LANES;
            vfloat weights[MAX_KERNEL];
            UNROLLED for (int tap = 0; tap < kernel; tap++) weights[tap] =
                vload(from + tap * LANES);
            uintptr_t x = (uintptr_t)(s->lines[line].x + channel) + (uintptr_t)(s->start * 4);
            UNROLLED for (int at = 0; at < (WIDTH - 1) * stride + kernel; at++) {
                if (inside || __builtin_expect(real >> at & 1, 1)) {
                    vfloat v = vload((const void *)x);
                    UNROLLED for (int o = 0; o < WIDTH; o++) {
                        int tap = at - o * stride;
                        if (tap >= 0 && tap < kernel)
                            sums[o] = vfma(v, weights[tap], sums[o]);
                    }
                }
                x += (uintptr_t)channels * sizeof(float);
                /* Keeps the compiler from hoisting an offset for each position, and spilling them.
                 */
                __asm__("" : "+r"(x), "+r"(real));
            }
        }
        float *y = s->y + channel;
        clamp_bounds bounds = s->bounds;
        int64_t outputs = s->outputs;
        UNROLLED for (int o = 0; o < WIDTH; o++) {
            if (inside || o < outputs)
                vstore(y + o * channels, clamp_to(bounds, sums[o]));
        }
    }
}

#define DEFINE(kernel, stride)                                                                     \
    static void sum_##kernel##_##stride(const stretch *s) {                                        \
        if (s->outputs == WIDTH && s->real + 1 == 1u << ((WIDTH - 1) * (stride) + (kernel)))       \
            sum_stretch(kernel, stride, true, s);                                                  \
        else                                                                                       \
            sum_stretch(kernel, stride, false, s);                                                 \
    }
WINDOWS(DEFINE)

/* `index` counts the output's lines over the batch. */
static void list_lines(const depthwise *d, int64_t index, stretch *s) {
    const window_axis *axes = d->window->axes;
    int last = d->window->rank - 1;
    int64_t step = axes[last].in * d->channels, tap_step = axes[last].kernel;
    s->line_count = 1;
    s->lines[0].x = d->call->in[0].data;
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

static void convolve_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const depthwise *d = context;
    const window_axis *a = &d->window->axes[d->window->rank - 1];
    const unary *activation = &((const epilogue *)d->call->params)->activation;
    const tensor *bias = &d->call->in[BIAS_INPUT];
    stretch s = {d->channels, d->taps, .weights = d->weights,
                 .bias = tensor_present(bias) ? bias->data : NULL,
                 .bounds = clamp_bounds_of(activation)};
    int64_t width = ceil_div(a->out, ceil_div(a->out, WIDTH));
    for (int64_t line = begin; line < end; line++) {
        list_lines(d, line, &s);
        for (int64_t o = 0; o < a->out; o += width) {
            s.outputs = min_i64(width, a->out - o);
            int64_t start = o * a->stride - a->pad_begin;
            int64_t length = (s.outputs - 1) * a->stride + a->kernel;
            s.start = start * d->channels;
            s.real =
                (1u << clamp_i64(a->in - start, 0, length)) - (1u << clamp_i64(-start, 0, length));
            s.y = (float *)d->call->out[0].data + (line * a->out + o) * d->channels;
            d->sum(&s);
            if (!is_clamp(activation))
                SIMD(unary_span)(activation, s.y, s.y, s.outputs * d->channels);
        }
    }
}

static tarn_status *run_depthwise(step *s) {
    depthwise *d = s->state;
    d->call = &s->call;
    int64_t line = d->window->axes[d->window->rank - 1].out * d->channels;
    parallel_for(tensor_count(&s->call.out[0]) / line, line * d->taps / 4, convolve_lines, d);
    return NULL;
}

static tarn_status *pack(const packing *p, void *target) {
    const depthwise *d = p->context;
    float *to = target;
    for (int64_t vector = 0; vector * LANES < d->channels; vector++) {
        int64_t first = first_channel(d->channels, vector) * d->taps;
        for (int64_t i = 0; i < d->taps * LANES; i++)
            memcpy(to++, tensor_at(p->source, first + i % LANES * d->taps + i / LANES), sizeof *to);
    }
    return NULL;
}

static summer *summer_for(const window_axis *a) {
#define CHOOSE(k, s)                                                                               \
    if (a->kernel == (k) && a->stride == (s) && a->dilation == 1)                                  \
        return sum_##k##_##s;
    WINDOWS(CHOOSE)
    return NULL;
}

tarn_status *SIMD(prepare_depthwise)(prepare_context *context, step *s) {
    const conv_params *p = s->call.params;
    const tensor *w = &s->call.in[1];
    const window_axis *last = &p->window.axes[p->window.rank - 1];
    depthwise planned = {.window = &p->window,
                         .channels = p->groups,
                         .taps = shape_span(&w->shape, 2, w->shape.rank),
                         .sum = summer_for(last)},
              *d;
    if (w->type != TARN_FLOAT32 || w->constancy == VARIABLE || step_has_empty_input(s) ||
        w->shape.dims[0] != p->groups || w->shape.dims[1] != 1 || p->groups < LANES ||
        !planned.sum || planned.taps > MOST_LINES * last->kernel ||
        max_i64(last->pad_begin, last->pad_end) > last->kernel ||
        tensor_present(&s->call.in[RESIDUAL_INPUT]) ||
        !SIMD(product_has_activation)(&p->epilogue.activation))
        return declined();
    NEW(context->memory, d, 1);
    *d = planned;
    const int64_t format[] = {'d', LANES, d->channels, d->taps};
    size_t bytes = (size_t)(round_up(d->channels, LANES) * d->taps) * sizeof(float);
    void *packed;
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){w, format, sizeof format, bytes, pack, d}, &packed));
    d->weights = packed;
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->packed_inputs = INPUT(1);
    s->detail = "conv:depthwise_lines";
    s->state = d;
    s->run = run_depthwise;
    return NULL;
}
