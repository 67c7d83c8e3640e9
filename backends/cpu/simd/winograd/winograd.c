/* When a Conv takes Winograd's method, and how its work is divided. */
#include "backends/cpu/simd/winograd/winograd.h"

#include "backends/backend.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv.h"

/* Estimates, in multiply-adds, for transforming one point of a channel or filter, and for reading
 * one weight from memory. The weights grow fourfold, which decides on small images. */
enum { TRANSFORM_COST = 12, WEIGHT_COST = 8 };

/* The share of a direct convolution's cost that makes up for the rounding and the memory. */
#define WORTHWHILE 0.8

/* A block aims at the second-level cache, but needs enough tiles to repay reading the weights. */
enum { BLOCK_BYTES = 256 << 10, FEWEST_GROUPS = 4, MOST_GROUPS = 10, MOST_TERMS = 8192 };

_Static_assert(MOST_GROUPS *GROUP_TILES <= 64, "a block's outliers are the bits of one word");

typedef struct state {
    winograd geometry;
    void *weights;         /* the panels, and then the channels' scales */
    int64_t energy_floats; /* at the start of the scratch */
} state;

static int64_t panel_count(const winograd *w) {
    return ceil_div(w->filters, PANEL_FILTERS);
}

static int64_t thread_floats(const winograd *w) {
    return max_i64(w->points * (w->input_pitch + w->product_pitch),
                   round_up(winograd_direct_scratch(w), MEMORY_ALIGNMENT / sizeof(float)));
}

static float *channel_scales(const winograd *w, void *weights) {
    return (float *)weights + panel_count(w) * winograd_panel_size(w);
}

/* An item is one panel of one block. Threads that share a block each transform it; the one with its
 * first panel also computes its outliers. */
static void run_items(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const state *st = s->state;
    const winograd *w = &st->geometry;
    const float *energies = s->scratch;
    float *input = (float *)s->scratch + st->energy_floats + thread * thread_floats(w);
    float *products = input + w->points * w->input_pitch;
    uint64_t outliers = 0;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panel_count(w), first = item / panel_count(w) * w->block_tiles;
        int64_t count = min_i64(w->block_tiles, shape_count(&w->grid) - first);
        bool enters_block = item == begin || panel == 0;
        if (enters_block)
            outliers = SIMD(winograd_find_outliers)(w, energies, first, count);
        for (uint64_t left = panel ? 0 : outliers; left; left &= left - 1)
            SIMD(winograd_direct_tile)(w, &s->call, first + __builtin_ctzll(left), input);
        if (__builtin_popcountll(outliers) == count)
            continue;
        if (enters_block)
            SIMD(winograd_input)(w, s->call.in[0].data, first, count, input);
        const float *weights = (const float *)st->weights + panel * winograd_panel_size(w);
        SIMD(winograd_multiply)(w, input, count, weights, products);
        SIMD(winograd_output)(w, &s->call, products, first, count, outliers, panel);
    }
}

static tarn_status *run_winograd(step *s) {
    const state *st = s->state;
    const winograd *w = &st->geometry;
    SIMD(winograd_energies)(w, s->call.in[0].data, channel_scales(w, st->weights), s->scratch);
    int64_t blocks = ceil_div(shape_count(&w->grid), w->block_tiles);
    parallel_for(blocks * panel_count(w), w->points * w->terms * w->block_tiles, run_items, s);
    return NULL;
}

typedef struct weight_job {
    const winograd *geometry;
    const float *source;
    float *target;
} weight_job;

static void transform_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const weight_job *job = context;
    for (int64_t panel = begin; panel < end; panel++) {
        float *to = job->target + panel * winograd_panel_size(job->geometry);
        SIMD(winograd_weights)(job->geometry, job->source, panel, to);
    }
}

static tarn_status *pack(const packing *p, void *target) {
    const winograd *w = p->context;
    parallel_for(panel_count(w), winograd_panel_size(w), transform_panels,
                 &(weight_job){w, p->source->data, target});
    SIMD(winograd_channel_scales)(w, p->source->data, channel_scales(w, target));
    return NULL;
}

static bool is_dense_three(const window_axis *a) {
    return a->kernel == 3 && a->stride == 1 && a->dilation == 1;
}

static bool is_eligible(const call *c) {
    const conv_params *p = c->params;
    const unary *activation = &p->epilogue.activation;
    int rank = p->window.rank;
    return c->in[0].type == TARN_FLOAT32 && c->in[1].constancy != VARIABLE && p->groups == 1 &&
           (rank == 2 || rank == 3) && tensor_count(&c->in[0]) &&
           is_dense_three(&p->window.axes[rank - 2]) && is_dense_three(&p->window.axes[rank - 1]) &&
           (activation->function == UNARY_None || SIMD(has_unary_span)(activation));
}

static winograd tiled(const call *c, int side) {
    const window *window = &((const conv_params *)c->params)->window;
    winograd w = {.depth = window->rank == 3 ? window->axes[0] : window_identity(1),
                  .height = window->axes[window->rank - 2],
                  .width = window->axes[window->rank - 1],
                  .channels = c->in[0].shape.dims[1],
                  .filters = c->out[0].shape.dims[1],
                  .side = side,
                  .points = (side + 2) * (side + 2)};
    w.terms = w.depth.kernel * round_up(w.channels, LANES);
    w.grid = (shape){4,
                     {c->in[0].shape.dims[0], w.depth.out, ceil_div(w.height.out, side),
                      ceil_div(w.width.out, side)}};
    return w;
}

static void divide_into_blocks(winograd *w) {
    int64_t fitting = BLOCK_BYTES / (w->points * w->terms * GROUP_TILES * (int64_t)sizeof(float));
    /* If the weights themselves overflow the cache, rereading them is the larger cost. */
    bool heavy = w->points * w->terms * w->filters * (int64_t)sizeof(float) > 8 * BLOCK_BYTES;
    int64_t most = heavy ? MOST_GROUPS : clamp_i64(fitting, FEWEST_GROUPS, MOST_GROUPS);
    int64_t groups = ceil_div(shape_count(&w->grid), GROUP_TILES);
    w->block_tiles = ceil_div(groups, ceil_div(groups, most)) * GROUP_TILES;
    /* An odd number of cache lines keeps a tile's points in different cache sets. */
    enum { LINE = MEMORY_ALIGNMENT / sizeof(float) };
    w->input_pitch = round_up(w->block_tiles * w->terms, 2 * LINE) + LINE;
    w->product_pitch = round_up(w->block_tiles * PANEL_FILTERS, 2 * LINE) + LINE;
}

static double cost(const winograd *w) {
    double tiles = (double)max_i64(shape_count(&w->grid), 4), terms = (double)w->terms;
    double filters = (double)round_up(w->filters, PANEL_FILTERS);
    return (double)w->points *
           ((tiles + WEIGHT_COST) * terms * filters + TRANSFORM_COST * tiles * (terms + filters));
}

static bool beats_direct(const winograd *w, const call *c) {
    double pixels = (double)tensor_count(&c->out[0]) / (double)w->filters;
    return cost(w) < WORTHWHILE * (pixels + WEIGHT_COST) * (double)tensor_count(&c->in[1]);
}

static tarn_status *prepare_winograd(prepare_context *context, step *s) {
    call *c = &s->call;
    if (context->no_winograd || !is_eligible(c))
        return declined();
    winograd small = tiled(c, 2), large = tiled(c, 4);
    winograd *w = cost(&small) < cost(&large) ? &small : &large;
    if (w->terms > MOST_TERMS || (context->kernels != TARN_KERNELS_NATIVE && !beats_direct(w, c)))
        return declined();
    divide_into_blocks(w);

    state *st;
    NEW(context->memory, st, 1);
    st->geometry = *w;
    const struct {
        char packer[8];
        int64_t side, filters, channels, taps;
    } key = {"winogr.", w->side, w->filters, w->channels, w->depth.kernel};
    size_t bytes =
        (size_t)(panel_count(w) * winograd_panel_size(w) + winograd_filter_size(w)) * sizeof(float);
    /* Outliers are computed from the weights as they are. */
    TRY(weights_align(context->weights, context->memory, &c->in[1]));
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){&c->in[1], &key, sizeof key, bytes, pack, w}, &st->weights));
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    c->in[1].layout = LAYOUT_PLAIN;
    s->state = st;
    s->run = run_winograd;
    st->energy_floats =
        round_up(tensor_count(&c->in[0]) / w->channels, MEMORY_ALIGNMENT / sizeof(float));
    s->scratch_bytes =
        (size_t)(st->energy_floats + parallel_threads() * thread_floats(w)) * sizeof(float);
    s->detail = w->side == 2 ? "winograd_2x2" : "winograd_4x4";
    s->in_place_inputs = INPUT(RESIDUAL_INPUT);
    return NULL;
}

const kernel SIMD(winograd_kernels)[] = {
    {"Conv", prepare_winograd, KERNEL_PICKS_LAYOUTS},
    {0},
};
