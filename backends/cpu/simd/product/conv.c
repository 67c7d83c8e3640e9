/* Direct float32 convolution of any rank, channels-last. */
#include "backends/cpu/simd/product/tile.h"
#include "backends/cpu/support/blocked.h"
#include "backends/cpu/support/patches.h"
#include "base/parallel.h"

typedef struct convolution {
    const step *step;
    patches patches;
    bool depthwise; /* then the groups are the columns of a single group */
    int64_t groups;
    int64_t filters; /* in a group, as are the next two */
    int64_t channels;
    int64_t panels;
    int64_t taps;
    int64_t pixels;
    int64_t block; /* pixels whose patches are listed at once */
    size_t list_bytes;
    size_t thread_bytes;
    size_t weight_bytes;
    float *weights; /* [group][panel][tap][channel][PANEL_WIDTH] */
    bool packs_each_run;
    bool has_prologue;
} convolution;

static int64_t panel_floats(const convolution *c) {
    return c->taps * c->channels * PANEL_WIDTH;
}

static int64_t first_filter(const convolution *c, int64_t panel) {
    return panel / c->panels * c->filters + panel % c->panels * PANEL_WIDTH;
}

static int64_t panel_width(const convolution *c, int64_t panel) {
    return min_i64(PANEL_WIDTH, c->filters - panel % c->panels * PANEL_WIDTH);
}

static blocked_form weight_form(const convolution *c) {
    int64_t filter_size = c->channels * c->taps, panel = panel_floats(c);
    return (blocked_form){sizeof(float),
                          (int64_t)c->weight_bytes,
                          4,
                          {{c->groups, c->filters * filter_size, {{1, c->panels * panel}}},
                           {c->filters, filter_size, {{PANEL_WIDTH, panel}, {1, 1}}},
                           {c->channels, c->taps, {{1, PANEL_WIDTH}}},
                           {c->taps, 1, {{1, c->channels * PANEL_WIDTH}}}}};
}

static void list_rows(const convolution *c, int64_t first, int64_t count, const float **rows,
                      float *copies) {
    const call *operands = &c->step->call;
    if (!c->has_prologue) {
        patches_list(&c->patches, operands->in[0].data, first, count, TILE_ROWS, rows, copies);
        return;
    }
    SIMD(run_prologue)(operands, first, count, copies);
    for (int64_t r = 0; r < count; r++)
        rows[r] = copies + r * c->channels;
}

/* An item is one panel of one block of pixels. */
static void convolve(void *context, int64_t begin, int64_t end, int thread) {
    const convolution *c = context;
    const call *operands = &c->step->call;
    char *scratch = (char *)c->step->scratch + (size_t)thread * c->thread_bytes;
    const float **rows = (const float **)scratch;
    product p = {.rows = rows,
                 .runs = c->patches.runs,
                 .run_length = c->patches.taps_per_run * c->channels,
                 .scale = 1,
                 .out_stride = c->groups * c->filters};
    int64_t panels = c->groups * c->panels;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panels, first = item / panels * c->block;
        p.height = min_i64(c->block, c->pixels - first);
        if (item == begin || panel == 0)
            list_rows(c, first, p.height, rows, (float *)(scratch + c->list_bytes));
        p.panel = c->weights + panel * panel_floats(c);
        p.width = panel_width(c, panel);
        p.shift = c->depthwise ? first_filter(c, panel) : panel / c->panels * c->channels;
        product_aim(&p, operands, first, first_filter(c, panel));
        (c->depthwise ? SIMD(multiply_depthwise) : SIMD(multiply_panel))(&p);
        if (item + 1 == end || panel + 1 == panels)
            SIMD(product_activate)
        (&p, first_filter(c, panel) - first_filter(c, max_i64(panel - (item - begin), 0)));
    }
}

static tarn_status *run_conv(step *s) {
    convolution *c = s->state;
    c->step = s;
    if (c->packs_each_run) {
        blocked_form form = weight_form(c);
        c->weights = (float *)((char *)s->scratch + s->scratch_bytes - c->weight_bytes);
        blocked_pack(&form, s->call.in[1].data, c->weights);
    }
    parallel_for(ceil_div(c->pixels, c->block) * c->groups * c->panels,
                 c->block * panel_floats(c) / 4, convolve, c);
    return NULL;
}

static tarn_status *prepare_weights(prepare_context *context, step *s, convolution *c) {
    const tensor *w = &s->call.in[1];
    c->weight_bytes = (size_t)(c->groups * c->panels * panel_floats(c)) * sizeof(float);
    c->packs_each_run = w->constancy == VARIABLE;
    if (c->packs_each_run) {
        s->scratch_bytes += c->weight_bytes;
        return NULL;
    }
    blocked_form form = weight_form(c);
    void *packed;
    TRY(blocked_pack_constant(context, w, &form, &packed));
    s->packed_inputs = INPUT(1);
    c->weights = packed;
    return NULL;
}

/* Threads that each keep to their own pixels find them in their own cache, from layer to layer. But
 * then each reads all the weights, so with few pixels they share out the panels instead. */
static int64_t shares(const convolution *c) {
    int64_t threads = parallel_threads(), pixels = c->pixels / threads,
            depth = c->taps * c->channels;
    return pixels >= 3 * TILE_ROWS && depth * c->filters <= 4 * pixels * (depth + c->filters)
               ? threads
               : 1;
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    const conv_params *params = s->call.params;
    const shape *w = &s->call.in[1].shape, *out = &s->call.out[0].shape;
    if (s->call.in[0].type != TARN_FLOAT32 || step_has_empty_input(s) ||
        !SIMD(product_has_activation)(&params->epilogue.activation))
        return declined();
    convolution *c;
    NEW(context->memory, c, 1);
    int64_t all_channels = w->dims[1] * params->groups;
    c->has_prologue = op_has_engine(s->call.op, "prologue_conv");
    c->patches = (patches){.runs = 1, .taps_per_run = 1};
    if (!c->has_prologue)
        TRY(patches_plan(context->memory, params, all_channels, &c->patches));
    c->step = s;
    c->depthwise =
        params->groups > 1 && params->groups == all_channels && w->dims[0] == all_channels;
    c->groups = c->depthwise ? 1 : params->groups;
    c->filters = w->dims[0] / c->groups;
    c->channels = w->dims[1];
    c->panels = ceil_div(c->filters, PANEL_WIDTH);
    c->taps = shape_span(w, 2, w->rank);
    c->pixels = shape_count(out) / out->dims[1];
    /* Depthwise work is bound by memory, so its block's input and output should stay in L1. */
    c->block = c->depthwise
                   ? 4 * TILE_ROWS
                   : block_height(c->pixels, all_channels * min_i64(c->taps, 2), shares(c));
    c->list_bytes =
        (size_t)round_up(c->block * c->patches.runs * (int64_t)sizeof(float *), MEMORY_ALIGNMENT);
    int64_t copied = c->has_prologue ? all_channels : patches_spill(&c->patches);
    size_t spill_bytes = (size_t)(c->block * copied) * sizeof(float);
    c->thread_bytes = (size_t)round_up((int64_t)(c->list_bytes + spill_bytes), MEMORY_ALIGNMENT);
    s->scratch_bytes = (size_t)parallel_threads() * c->thread_bytes;
    TRY(prepare_weights(context, s, c));
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->in_place_inputs = INPUT(RESIDUAL_INPUT);
    s->detail = c->depthwise ? "conv:depthwise" : "conv:direct";
    s->state = c;
    s->run = run_conv;
    return NULL;
}

/* With AVX2 this is a tenth to a third faster than oneDNN on pointwise layers and on a network's
 * first, which has few channels. A separate Swish costs as much as a depthwise layer itself. */
static tarn_status *prepare_before_onednn(prepare_context *context, step *s) {
    enum { FEW_CHANNELS = 4, MANY_PIXELS = 1024 };
    const conv_params *p = s->call.params;
    const shape *w = &s->call.in[1].shape, *out = &s->call.out[0].shape;
    bool pointwise = shape_span(w, 2, w->rank) == 1;
    bool first = w->dims[1] <= FEW_CHANNELS && shape_span(out, 2, out->rank) >= MANY_PIXELS;
    bool faster = p->groups == 1
                      ? (pointwise || first) && s->call.in[1].constancy != VARIABLE
                      : p->epilogue.activation.function == UNARY_Swish && w->dims[1] == 1;
    return faster && VECTOR_BYTES == 32 ? prepare_conv(context, s) : declined();
}

const kernel SIMD(direct_conv_kernels)[] = {
    {"Conv", SIMD(prepare_depthwise), KERNEL_PICKS_LAYOUTS},
    {"Conv", prepare_before_onednn, KERNEL_PICKS_LAYOUTS},
    {"Conv", prepare_conv, KERNEL_PICKS_LAYOUTS | KERNEL_AFTER_ONEDNN},
    {"prologue_conv", prepare_conv, KERNEL_PICKS_LAYOUTS},
    {0},
};
