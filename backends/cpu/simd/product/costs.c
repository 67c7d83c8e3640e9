#include "backends/cpu/simd/product/costs.h"

#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/product/groups.h"
#include "backends/cpu/support/work.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv.h"

/* Our time over oneDNN's where each is at its best, as measured on AVX2. */
#define AHEAD 0.9
#define BEHIND 1.1

/* We are ahead on pointwise layers, and on a network's first, which has few channels. oneDNN also
 * needs a second pass for an activation, which can cost as much as a depthwise layer itself. */
double SIMD(direct_conv_cost)(const prepare_context *context, const call *c) {
    enum { FEW_CHANNELS = 4, MANY_PIXELS = 1024 };
    const shape *weights = &c->in[1].shape, *out = &c->out[0].shape;
    bool pointwise = shape_span(weights, 2, weights->rank) == 1;
    bool first = weights->dims[1] <= FEW_CHANNELS && shape_span(out, 2, out->rank) >= MANY_PIXELS;
    bool ahead =
        ((const conv_params *)c->params)->groups == 1
            ? (pointwise || first) && c->in[1].constancy != VARIABLE
            : has_small_groups(c) || (weights->dims[1] == 1 && !is_clamp(&c->fused.activation));
    return conv_work(context, c) * (ahead ? AHEAD : BEHIND);
}

double SIMD(matmul_cost)(const prepare_context *context, const call *c) {
    return matmul_work(context, c) * AHEAD;
}

int64_t SIMD(panel_depth)(const cpu_description *cpu) {
    return cpu->l2 * 3 / 8 / (PANEL_WIDTH * (int64_t)sizeof(float));
}

int64_t SIMD(block_height)(const cpu_description *cpu, int64_t rows, int64_t row_floats,
                           int64_t shares) {
    enum { FEWEST_TILES = 8, MOST_TILES = 40 };
    /* The rest is for the panel and the output. */
    int64_t floats = cpu->l2 * 3 / 8 / (int64_t)sizeof(float);
    int64_t most = clamp_i64(floats / row_floats, FEWEST_TILES * TILE_ROWS, MOST_TILES * TILE_ROWS);
    int64_t blocks = round_up(max_i64((rows + most / 2) / most, 1), shares);
    return round_up(ceil_div(rows, blocks), TILE_ROWS);
}

/* Threads that each keep to their own pixels find them in their own cache, from layer to layer. But
 * then each reads all the weights, so with few pixels they share out the panels instead. */
int64_t SIMD(pixel_shares)(int64_t pixels, int64_t depth, int64_t filters) {
    int64_t threads = parallel_threads(), own = pixels / threads;
    bool repays = own >= 3 * TILE_ROWS && depth * filters <= 4 * own * (depth + filters);
    return repays ? threads : 1;
}
