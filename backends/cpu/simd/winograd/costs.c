/* When a Conv takes Winograd's method, with which tiles, and in what blocks. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "backends/cpu/support/work.h"
#include "graph/ops/nn/conv.h"

#include <math.h>

/* In multiply-adds, for one point of a channel or filter, and of a weight. */
enum { TRANSFORM_COST = 12, WEIGHT_TRANSFORM_COST = 3 };

/* The share of a direct convolution's cost that makes up for the rounding and the memory. */
#define WORTHWHILE 0.8

/* A block aims at half the second-level cache, but needs enough tiles to repay reading the weights.
 */
enum { FEWEST_GROUPS = 4, MOST_GROUPS = 10, MOST_TERMS = 8192 };

/* The terms whose weights are transformed at a time, into the first-level cache. */
enum { CHUNK_TERMS = 64 };

_Static_assert(MOST_GROUPS *GROUP_TILES <= 64, "a block's outliers are the bits of one word");

static bool is_three(const window_axis *a) {
    return a->kernel == 3 && a->stride == 1 && a->dilation <= a->out;
}

static bool has_suitable_operands(const call *c) {
    return c->in[0].type == TARN_FLOAT32 && c->in[1].constancy != VARIABLE &&
           ((const conv_params *)c->params)->groups == 1 && tensor_count(&c->in[0]);
}

static bool has_square_kernel(const window *w) {
    return (w->rank == 2 || w->rank == 3) && is_three(&w->axes[w->rank - 2]) &&
           is_three(&w->axes[w->rank - 1]);
}

static bool is_sequence(const window *w) {
    return w->rank == 1 && w->axes->kernel >= 3 && w->axes->stride == 1 &&
           w->axes->dilation <= w->axes->out;
}

static int64_t tiles_along(const window_axis *a, int side) {
    int64_t span = side * a->dilation;
    return a->out / span * a->dilation + min_i64(a->out % span, a->dilation);
}

static winograd tiled_sequence(const call *c) {
    const window_axis *axis = ((const conv_params *)c->params)->window.axes;
    int64_t channels = c->in[0].shape.dims[1];
    return (winograd){window_identity(1),
                      window_identity(1),
                      *axis,
                      .is_sequence = true,
                      .channels = channels,
                      .filters = c->out[0].shape.dims[1],
                      .side = MAX_SIDE,
                      .pixels = MAX_SIDE,
                      .points = MAX_SPAN,
                      .taps = axis->kernel,
                      .terms = ceil_div(axis->kernel, 3) * round_up(channels, LANES),
                      .term_taps = 3,
                      .grid = {4, {c->in[0].shape.dims[0], 1, 1, tiles_along(axis, MAX_SIDE)}}};
}

static winograd tiled(const call *c, int side) {
    const window *window = &((const conv_params *)c->params)->window;
    winograd w = {.depth = window->rank == 3 ? window->axes[0] : window_identity(1),
                  .height = window->axes[window->rank - 2],
                  .width = window->axes[window->rank - 1],
                  .channels = c->in[0].shape.dims[1],
                  .filters = c->out[0].shape.dims[1],
                  .side = side,
                  .pixels = side * side,
                  .points = (side + 2) * (side + 2)};
    w.term_taps = 9;
    w.taps = 9 * w.depth.kernel;
    w.terms = w.depth.kernel * round_up(w.channels, LANES);
    w.grid = (shape){4,
                     {c->in[0].shape.dims[0], w.depth.out, tiles_along(&w.height, side),
                      tiles_along(&w.width, side)}};
    return w;
}

static void divide_into_blocks(const cpu_description *cpu, winograd *w) {
    int64_t fitting = cpu->l2 / 2 / (w->points * w->terms * GROUP_TILES * (int64_t)sizeof(float));
    /* If the weights themselves overflow the cache, rereading them is the larger cost. */
    bool heavy = w->points * w->terms * w->filters * (int64_t)sizeof(float) > cpu_cache_share(cpu);
    int64_t most = heavy ? MOST_GROUPS : clamp_i64(fitting, FEWEST_GROUPS, MOST_GROUPS);
    int64_t groups = ceil_div(shape_count(&w->grid), GROUP_TILES);
    w->block_tiles = ceil_div(groups, ceil_div(groups, most)) * GROUP_TILES;
    w->chunk = round_up(ceil_div(w->terms, ceil_div(w->terms, CHUNK_TERMS)), LANES);
    /* An odd number of cache lines keeps a tile's points in different cache sets. */
    enum { LINE = MEMORY_ALIGNMENT / sizeof(float) };
    w->input_pitch = round_up(w->block_tiles * w->terms, 2 * LINE) + LINE;
    w->product_pitch = round_up(w->block_tiles * PANEL_FILTERS, 2 * LINE) + LINE;
}

static double cost(const winograd *w) {
    double tiles = (double)max_i64(shape_count(&w->grid), 4), terms = (double)w->terms;
    double filters = (double)round_up(w->filters, NARROW_VECTORS * LANES);
    double weights = (double)(w->term_taps * WEIGHT_COST + w->points * WEIGHT_TRANSFORM_COST);
    return weights * terms * filters +
           (double)w->points * tiles * (terms * filters + TRANSFORM_COST * (terms + filters));
}

static bool choose_tiles(const prepare_context *context, const call *c, winograd *w) {
    if (context->no_winograd || !has_suitable_operands(c))
        return false;
    if (is_sequence(&((const conv_params *)c->params)->window)) {
        *w = tiled_sequence(c);
    } else if (has_square_kernel(&((const conv_params *)c->params)->window)) {
        winograd small = tiled(c, 2), large = tiled(c, 4);
        *w = cost(&small) < cost(&large) ? small : large;
    } else {
        return false;
    }
    return w->terms <= MOST_TERMS;
}

bool SIMD(winograd_choose)(const prepare_context *context, const call *c, winograd *w) {
    if (!choose_tiles(context, c, w))
        return false;
    divide_into_blocks(context->cpu, w);
    return true;
}

double SIMD(winograd_cost)(const prepare_context *context, const call *c) {
    winograd w;
    return choose_tiles(context, c, &w) ? cost(&w) / WORTHWHILE : INFINITY;
}
