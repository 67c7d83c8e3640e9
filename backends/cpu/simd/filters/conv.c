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

/* The window is that of the Conv: for ConvTranspose its `in` is the output. */
typedef struct layer {
    const step *step;
    const window *window;
    const window_axis *last;
    bool transposed;
    int64_t sources, filters; /* the channels of a group's input and output */
    /* One for Conv, and one for each phase of ConvTranspose, with the first of its taps. */
    filter phases[MOST_PHASES];
    int64_t first_taps[MOST_PHASES];
    int64_t longest_lag; /* between the inputs of one output, in positions of a phase */
    int64_t pitch;       /* between the phases of a padded input */
    /* The positions of a phase that some output needs. */
    int64_t first, length;
    int64_t thread_floats;
} layer;

/* One segment of one line of the output, in all the channels of a group. */
typedef struct item {
    int64_t index[MAX_RANK]; /* in the output */
    int64_t start, count;
    float *padded, *sums;
    const float *padded_line; /* whose stretch for this segment is there */
} item;

/* Writes line[start + i * step], with zeros outside the line. */
static void pad_stretch(const float *line, int64_t length, int64_t start, int64_t step,
                        int64_t count, float *room) {
    int64_t begin = clamp_i64(step == 1 ? -start : ceil_div(-start, step), 0, count);
    int64_t end =
        clamp_i64(step == 1 ? length - start : ceil_div(length - start, step), begin, count);
    memset(room, 0, (size_t)begin * sizeof *room);
    memset(room + end, 0, (size_t)(count - end) * sizeof *room);
    if (begin < end && step == 1)
        memcpy(room + begin, line + start + begin, (size_t)(end - begin) * sizeof *room);
    else if (begin < end)
        gather_elements(room + begin, line + start + begin * step, sizeof *room, step, end - begin);
}

/* What the segment reads of a line, for whole vectors. */
static const float *stretch_of(const layer *l, item *it, const float *line) {
    const window_axis *a = l->last;
    int64_t step = l->transposed ? 1 : a->stride, length = l->transposed ? a->out : a->in;
    int64_t start = it->start * step - (l->transposed ? l->longest_lag : a->pad_begin);
    int64_t count = it->count + l->longest_lag + LANES;
    if (step == 1 && start >= 0 && start + count <= length)
        return line + start;
    for (int64_t p = 0; p < step && it->padded_line != line; p++)
        pad_stretch(line, length, start + p, step, count, it->padded + p * l->pitch);
    it->padded_line = line;
    return it->padded;
}

static void add_line(const layer *l, item *it, const float *line, const float *weights) {
    const float *x = stretch_of(l, it, line);
    for (int64_t p = 0; p < (l->transposed ? l->last->stride : 1); p++) {
        filter f = l->phases[p];
        f.weights = weights + l->first_taps[p];
        SIMD(apply_filter)(&f, x, it->sums + p * SEGMENT, it->count);
    }
}

/* `line` and `tap` count the lines of the input and of the weights, over the axes before this. */
static void add_lines(const layer *l, item *it, int axis, int64_t line, int64_t tap) {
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

/* `line` counts those of the whole output. */
static void filter_channel(const layer *l, item *it, int64_t group, int64_t which, int64_t line) {
    const call *c = &l->step->call;
    const tensor *bias = call_bias(c);
    int64_t channel = group * l->filters + which,
            width = l->transposed ? l->last->in : l->last->out;
    vfloat origin = vsplat(tensor_present(bias) ? ((const float *)bias->data)[channel] : 0);
    for (int64_t p = 0; p < (l->transposed ? l->last->stride : 1); p++) {
        for (int64_t i = 0; i < it->count; i += LANES)
            vstore(it->sums + p * SEGMENT + i, origin);
    }
    for (int64_t i = 0, source = group * l->sources; i < l->sources; i++, source++)
        add_lines(l, it, 0, it->index[0] * c->in[0].shape.dims[1] + source,
                  l->transposed ? source * l->filters + which : channel * l->sources + i);
    if (l->transposed)
        write_phases(l, it, (float *)c->out[0].data + line * width);
    else
        write_segment(l, it, line * width + it->start);
}

/* For a Conv along one axis with one channel to a group. Returns how many filters it did. */
static int64_t filter_in_banks(const layer *l, item *it, int64_t group, int64_t line) {
    const call *c = &l->step->call;
    if (l->transposed || l->window->rank > 1 || l->sources > 1 || c->fused.residual)
        return 0;
    const float *x = (const float *)tensor_at(c->in, line / l->filters * l->last->in);
    int64_t which = 0, width = l->last->out;
    for (filter f = l->phases[0]; which + BANK <= l->filters; which += BANK) {
        int64_t channel = group * l->filters + which;
        float *y = (float *)tensor_at(c->out, (line + which) * width + it->start);
        f.weights = (const float *)tensor_at(&c->in[1], channel * f.taps);
        SIMD(apply_bank)
        (&f, tensor_present(call_bias(c)) ? (const float *)tensor_at(call_bias(c), channel) : NULL,
         stretch_of(l, it, x), y, width, it->count);
        for (int i = 0; i < BANK && c->fused.activation.function != UNARY_None; i++, y += width)
            SIMD(unary_span)(&c->fused.activation, y, y, it->count);
    }
    return which;
}

/* The output's shape, with groups for channels and segments for positions. */
static shape items_of(const layer *l) {
    shape items = l->step->call.out[0].shape;
    items.dims[1] /= l->filters;
    items.dims[items.rank - 1] = ceil_div(l->length, SEGMENT);
    return items;
}

static void filter_items(void *context, int64_t begin, int64_t end, int thread) {
    const layer *l = context;
    item it = {.sums = (float *)l->step->scratch + thread * l->thread_floats};
    it.padded = it.sums + (l->transposed ? l->last->stride : 1) * SEGMENT;
    shape items = items_of(l);
    int last = items.rank - 1;
    int64_t lines = shape_span(&items, 2, last);
    unravel_index(begin, items.dims, items.rank, it.index);
    for (; begin < end; begin++, next_index(it.index, items.dims, items.rank)) {
        it.start = l->first + it.index[last] * SEGMENT;
        it.count = min_i64(SEGMENT, l->first + l->length - it.start);
        it.padded_line = NULL;
        int64_t line = (it.index[0] * items.dims[1] + it.index[1]) * l->filters;
        for (int a = 2; a < last; a++)
            line = line * items.dims[a] + it.index[a];
        for (int64_t which = filter_in_banks(l, &it, it.index[1], line); which < l->filters;
             which++)
            filter_channel(l, &it, it.index[1], which, line + which * lines);
    }
}

static tarn_status *run_filters(step *s) {
    layer *l = s->state;
    l->step = s;
    shape items = items_of(l);
    parallel_for(shape_count(&items),
                 min_i64(l->length, SEGMENT) * l->filters *
                     (2 + l->sources * window_tap_count(l->window) / 4),
                 filter_items, l);
    return NULL;
}

/* The taps of one phase lie a constant step apart. */
static tarn_status *deal_taps(region *memory, layer *l) {
    const window_axis *a = l->last;
    int64_t *offsets, step = 1;
    NEW(memory, offsets, (size_t)a->kernel);
    while (l->transposed && step * a->dilation % a->stride)
        step++;
    for (int64_t first = 0; first < min_i64(step, a->kernel); first++) {
        int64_t p = first * a->dilation % a->stride;
        l->phases[p] = (filter){NULL, offsets, ceil_div(a->kernel - first, step), step};
        l->first_taps[p] = first;
        for (int64_t at = first * a->dilation; at < window_extent(a); at += step * a->dilation)
            *offsets++ = l->transposed ? l->longest_lag - at / a->stride
                                       : at % a->stride * l->pitch + at / a->stride;
    }
    return NULL;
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
    l->longest_lag = (window_extent(a) - 1) / a->stride;
    l->pitch = SEGMENT + round_up(l->longest_lag + LANES, 16);
    TRY(deal_taps(context->memory, l));
    if (transposed) {
        l->first = a->pad_begin / a->stride;
        l->length = ceil_div(a->pad_begin + a->in, a->stride) - l->first;
    }
    l->thread_floats = transposed ? a->stride * SEGMENT + l->pitch : SEGMENT + a->stride * l->pitch;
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
    bool is_first_on_sound = is_plain_line && w[1] == 1 && a->kernel <= 2 * LONGEST_SHORT_WINDOW;
    if (!suits || (w[0] / p->groups * w[1] > MOST_PAIRS && !is_first_on_sound) ||
        a->out < 2 * LANES || a->kernel == 1)
        return declined();
    return prepare_filters(context, s, p, false);
}

static tarn_status *prepare_conv_transpose(prepare_context *context, step *s) {
    enum { MOST_PAIRS = 16, FEWEST_FILTERS_OF_A_PRODUCT = 4 };
    const conv_params *p = &((const fold_params *)s->call.params)->conv;
    const int64_t *w = s->call.in[1].shape.dims;
    bool has_few_filters = w[1] < FEWEST_FILTERS_OF_A_PRODUCT &&
                           w[0] / p->groups < 4 * MOST_PAIRS &&
                           p->window.axes[p->window.rank - 1].out >= 4 * LANES;
    return w[0] / p->groups * w[1] <= MOST_PAIRS || has_few_filters
               ? prepare_filters(context, s, p, true)
               : declined();
}

const kernel SIMD(filter_kernels)[] = {
    {"Conv", prepare_conv, KERNEL_PICKS_LAYOUTS, PRIORITY_NARROWEST},
    {"ConvTranspose", prepare_conv_transpose, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {0},
};
