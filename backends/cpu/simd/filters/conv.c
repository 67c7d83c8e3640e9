/* float32 Conv and ConvTranspose as filters along the last axis, in the plain layout.
 *
 * With a stride, the longer of input and output is dealt into that many phases. Each phase has its
 * own taps, and along it they act without a stride. */
#include "backends/cpu/simd/filters/filter.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

enum { SEGMENT = 512, MOST_PHASES = 32, LONGEST_WINDOW = 1 << 14 };

typedef struct phase {
    int64_t first_tap, taps;
    int64_t lag; /* of the first tap, in positions of the phase */
} phase;

/* The window is that of the Conv: for ConvTranspose its `in` is the output. */
typedef struct layer {
    const step *step;
    const window *window;
    const window_axis *last;
    bool transposed;
    int64_t sources, filters; /* the channels of a group's input and output */
    phase phases[MOST_PHASES];
    int64_t tap_step, lag_step, longest_lag;
    /* The positions of a phase that some output needs, in segments. */
    int64_t first, length, segments;
    int64_t thread_floats;
} layer;

/* One segment of one line of the output. */
typedef struct item {
    int64_t index[MAX_RANK]; /* in the output */
    int64_t start, count;
    float *padded, *sums;
} item;

/* line[start + i * step], with zeros outside the line, for whole vectors. */
static const float *stretch_of(const float *line, int64_t length, int64_t start, int64_t step,
                               int64_t count, float *room) {
    count += LANES;
    if (step == 1 && start >= 0 && start + count <= length)
        return line + start;
    int64_t begin = clamp_i64(step == 1 ? -start : ceil_div(-start, step), 0, count);
    int64_t end =
        clamp_i64(step == 1 ? length - start : ceil_div(length - start, step), begin, count);
    memset(room, 0, (size_t)begin * sizeof *room);
    memset(room + end, 0, (size_t)(count - end) * sizeof *room);
    if (begin < end && step == 1)
        memcpy(room + begin, line + start + begin, (size_t)(end - begin) * sizeof *room);
    else if (begin < end)
        gather_elements(room + begin, line + start + begin * step, sizeof *room, step, end - begin);
    return room;
}

static void add_line(const layer *l, const item *it, const float *line, const float *weights) {
    const window_axis *a = l->last;
    int64_t reach = it->count + l->longest_lag;
    const float *x =
        l->transposed ? stretch_of(line, a->out, it->start - l->longest_lag, 1, reach, it->padded)
                      : NULL;
    for (int64_t i = 0; i < a->stride; i++) {
        const phase *p = &l->phases[i];
        if (!p->taps)
            continue;
        filter f = {weights + p->first_tap, p->taps, l->tap_step,
                    l->transposed ? -l->lag_step : l->lag_step};
        if (l->transposed) {
            SIMD(apply_filter)(&f, x + l->longest_lag - p->lag, it->sums + i * SEGMENT, it->count);
        } else {
            x = stretch_of(line, a->in, it->start * a->stride - a->pad_begin + i, a->stride, reach,
                           it->padded);
            SIMD(apply_filter)(&f, x + p->lag, it->sums, it->count);
        }
    }
}

/* `line` and `tap` count the lines of the input and of the weights, over the axes before this. */
static void add_lines(const layer *l, const item *it, int axis, int64_t line, int64_t tap) {
    const window_axis *a = &l->window->axes[axis];
    int64_t length = l->transposed ? a->out : a->in;
    if (a == l->last) {
        const tensor *in = l->step->call.in;
        add_line(l, it, (const float *)in[0].data + line * length,
                 (const float *)in[1].data + tap * a->kernel);
        return;
    }
    int64_t o = it->index[axis + 2];
    for (int64_t t = 0; t < a->kernel; t++) {
        int64_t at = l->transposed ? o + a->pad_begin - t * a->dilation
                                   : o * a->stride - a->pad_begin + t * a->dilation;
        if (l->transposed)
            at = at % a->stride ? -1 : at / a->stride;
        if (at >= 0 && at < length)
            add_lines(l, it, axis + 1, line * length + at, tap * a->kernel + t);
    }
}

static void write_phases(const layer *l, const item *it, float *y) {
    const window_axis *a = l->last;
    for (int64_t p = 0, stride = a->stride; p < stride; p++) {
        int64_t at = it->start * stride + p - a->pad_begin,
                end = min_i64(at + it->count * stride, a->in);
        for (const float *sum = it->sums + p * SEGMENT; at < end; at += stride, sum++) {
            if (at >= 0)
                y[at] = *sum;
        }
    }
}

static void write_segment(const layer *l, const item *it, int64_t offset) {
    const call *c = &l->step->call;
    if (c->fused.residual) {
        const float *residual = (const float *)call_residual(c)->data + offset;
        FOR_VECTORS(it->count,
                    vstore(it->sums + i, vload(it->sums + i) + vload_lanes(residual + i, n)));
    }
    SIMD(unary_span)(&c->fused.activation, it->sums, (float *)c->out[0].data + offset, it->count);
}

static void filter_items(void *context, int64_t begin, int64_t end, int thread) {
    const layer *l = context;
    const call *c = &l->step->call;
    const tensor *bias = call_bias(c);
    int64_t phases = l->transposed ? l->last->stride : 1;
    item it = {.sums = (float *)l->step->scratch + thread * l->thread_floats};
    it.padded = it.sums + phases * SEGMENT;
    shape items = c->out[0].shape;
    int last = items.rank - 1;
    int64_t width = items.dims[last], line = begin / l->segments;
    items.dims[last] = l->segments;
    unravel_index(begin, items.dims, items.rank, it.index);
    for (; begin < end;
         begin++, next_index(it.index, items.dims, items.rank), line += !it.index[last]) {
        int64_t channel = it.index[1], group = channel / l->filters;
        it.start = l->first + it.index[last] * SEGMENT;
        it.count = min_i64(SEGMENT, l->first + l->length - it.start);
        vfloat origin = vsplat(tensor_present(bias) ? ((const float *)bias->data)[channel] : 0);
        for (int64_t p = 0; p < phases; p++) {
            for (int64_t i = 0; i < it.count; i += LANES)
                vstore(it.sums + p * SEGMENT + i, origin);
        }
        for (int64_t i = 0, source = group * l->sources; i < l->sources; i++, source++)
            add_lines(l, &it, 0, it.index[0] * c->in[0].shape.dims[1] + source,
                      l->transposed ? source * l->filters + channel % l->filters
                                    : channel * l->sources + i);
        if (l->transposed)
            write_phases(l, &it, (float *)c->out[0].data + line * width);
        else
            write_segment(l, &it, line * width + it.start);
    }
}

static tarn_status *run_filters(step *s) {
    layer *l = s->state;
    const shape *out = &s->call.out[0].shape;
    l->step = s;
    parallel_for(shape_span(out, 0, out->rank - 1) * l->segments,
                 min_i64(l->length, SEGMENT) * (2 + l->sources * window_tap_count(l->window) / 4),
                 filter_items, l);
    return NULL;
}

static void deal_taps(layer *l) {
    const window_axis *a = l->last;
    for (l->tap_step = 1; l->tap_step * (a->dilation % a->stride) % a->stride;)
        l->tap_step++;
    l->lag_step = l->tap_step * a->dilation / a->stride;
    l->longest_lag = (window_extent(a) - 1) / a->stride;
    for (int64_t t = 0; t < min_i64(l->tap_step, a->kernel); t++)
        l->phases[t * a->dilation % a->stride] =
            (phase){t, ceil_div(a->kernel - t, l->tap_step), t * a->dilation / a->stride};
}

static tarn_status *prepare_filters(prepare_context *context, step *s, const conv_params *p,
                                    bool transposed) {
    const window_axis *a = &p->window.axes[p->window.rank - 1];
    if (s->call.in[0].type != TARN_FLOAT32 || s->call.in[1].type != TARN_FLOAT32 ||
        step_has_empty_input(s) || a->stride > MOST_PHASES ||
        max_i64(window_extent(a), a->dilation) > LONGEST_WINDOW || a->pad_begin < 0)
        return declined();
    layer *l;
    NEW(context->memory, l, 1);
    *l = (layer){s,
                 &p->window,
                 a,
                 transposed,
                 s->call.in[0].shape.dims[1] / p->groups,
                 s->call.out[0].shape.dims[1] / p->groups,
                 .length = a->out};
    deal_taps(l);
    if (transposed) {
        l->first = a->pad_begin / a->stride;
        l->length = ceil_div(a->pad_begin + a->in, a->stride) - l->first;
    }
    l->segments = ceil_div(l->length, SEGMENT);
    l->thread_floats =
        ((transposed ? a->stride : 1) + 1) * SEGMENT + round_up(l->longest_lag + LANES, 16);
    step_use_layout(s, LAYOUT_PLAIN);
    s->detail = "conv:filters";
    s->state = l;
    s->run = run_filters;
    size_t at_start;
    return scratch_reserve(s, parallel_threads(), l->thread_floats, sizeof(float), &at_start);
}

/* The channels-last kernels keep the short windows over many channels. */
static tarn_status *prepare_conv(prepare_context *context, step *s) {
    enum { LONGEST_SHORT_WINDOW = 7, MOST_PAIRS = 4 };
    const conv_params *p = s->call.params;
    const window_axis *a = &p->window.axes[p->window.rank - 1];
    const int64_t *w = s->call.in[1].shape.dims;
    bool is_depthwise = w[1] == 1 && w[0] == p->groups;
    bool is_plain_line = p->window.rank == 1 && s->call.in[0].layout == LAYOUT_PLAIN;
    bool suits =
        !is_depthwise || a->kernel > LONGEST_SHORT_WINDOW || p->groups < LANES || is_plain_line;
    if (!suits || w[0] / p->groups * w[1] > MOST_PAIRS || a->out < 2 * LANES)
        return declined();
    return prepare_filters(context, s, p, false);
}

static tarn_status *prepare_conv_transpose(prepare_context *context, step *s) {
    enum { MOST_PAIRS = 16, FEWEST_FILTERS_OF_A_PRODUCT = 4 };
    const conv_params *p = &((const fold_params *)s->call.params)->conv;
    const int64_t *w = s->call.in[1].shape.dims;
    bool has_few_filters =
        w[1] < FEWEST_FILTERS_OF_A_PRODUCT && p->window.axes[p->window.rank - 1].out >= 4 * LANES;
    return w[0] / p->groups * w[1] <= MOST_PAIRS || has_few_filters
               ? prepare_filters(context, s, p, true)
               : declined();
}

const kernel SIMD(filter_kernels)[] = {
    {"Conv", prepare_conv, KERNEL_PICKS_LAYOUTS, PRIORITY_NARROWEST},
    {"ConvTranspose", prepare_conv_transpose, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {0},
};
