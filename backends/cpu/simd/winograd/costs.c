/* When a Conv takes Winograd's method, with which tiles, and in what blocks. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "backends/cpu/support/work.h"
#include "graph/ops/nn/conv.h"

#include <math.h>

/* In multiply-adds, for one point of a channel or filter. */
enum { TRANSFORM_COST = 12 };

/* The share of a direct convolution's cost that makes up for the rounding and the memory. */
#define WORTHWHILE 0.8

/* A block aims at half the second-level cache, but needs enough tiles to repay reading the weights.
 */
enum { FEWEST_GROUPS = 4, MOST_GROUPS = 10, MOST_TERMS = 8192 };

_Static_assert(MOST_GROUPS *GROUP_TILES <= 64, "a block's outliers are the bits of one word");

static bool is_dense_three(const window_axis *a) {
    return a->kernel == 3 && a->stride == 1 && a->dilation == 1;
}

static bool is_eligible(const call *c) {
    const conv_params *p = c->params;
    int rank = p->window.rank;
    return c->in[0].type == TARN_FLOAT32 && c->in[1].constancy != VARIABLE && p->groups == 1 &&
           (rank == 2 || rank == 3) && tensor_count(&c->in[0]) &&
           is_dense_three(&p->window.axes[rank - 2]) && is_dense_three(&p->window.axes[rank - 1]);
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

static void divide_into_blocks(const cpu_description *cpu, winograd *w) {
    int64_t fitting = cpu->l2 / 2 / (w->points * w->terms * GROUP_TILES * (int64_t)sizeof(float));
    /* If the weights themselves overflow the cache, rereading them is the larger cost. */
    bool heavy = w->points * w->terms * w->filters * (int64_t)sizeof(float) > cpu_cache_share(cpu);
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
    double filters = (double)round_up(w->filters, NARROW_VECTORS * LANES);
    return (double)w->points *
           ((tiles + WEIGHT_COST) * terms * filters + TRANSFORM_COST * tiles * (terms + filters));
}

static bool choose_tiles(const prepare_context *context, const call *c, winograd *w) {
    if (context->no_winograd || !is_eligible(c))
        return false;
    winograd small = tiled(c, 2), large = tiled(c, 4);
    *w = cost(&small) < cost(&large) ? small : large;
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
