/* The cost model of pooling: how large each pass's tiles are. A tile is some whole planes, or a
 * band of one. */
#include "backends/cpu/pool/plan.h"

enum {
    /* Where neighbouring bands repeat work, a band spans this many windows. */
    BAND_MIN_WINDOWS = 4,
    /* A longer row is transposed as segments of itself rather than with other rows. */
    LONG_ROW = 16384,
};

/* A tile's input. A smaller one costs more to set up, and a larger one leaves L1. Tiles that need
 * no scratch are only there to be shared among threads. */
static int64_t tile_bytes(const pool_plan *plan, const pool_pass *pass) {
    bool needs_scratch = plan->pass_count > 1 || pass->method == POOL_STENCIL || plan->widened ||
                         plan->op == POOL_OP_ARGMAX;
    return needs_scratch ? plan->l1_bytes / 2 : plan->l1_bytes * 2;
}

static int64_t lanes_of(const pool_plan *plan) {
    return plan->routines->vector_bytes / (int64_t)sizeof(float);
}

/* The fewest outputs in an efficient band. */
static int64_t least_band(const pool_plan *plan, int level) {
    const pool_pass *pass = &plan->passes[level];
    const window_axis *a = &pass->axis;
    int64_t extent = window_extent(a), windows = ceil_div(BAND_MIN_WINDOWS * extent, a->stride);
    bool last = level == plan->pass_count - 1;
    if (pass->transposed)
        return a->in <= LONG_ROW ? a->out : max_i64(LONG_ROW / a->stride, lanes_of(plan) * windows);
    if (pass->method == POOL_SCAN)
        return 2 * pool_scan_block(a) * a->dilation;
    bool repeats = (plan->inner_first && !last) || (plan->widened && level == 0);
    if ((pass->two_axes && pass->method == POOL_STENCIL) || (repeats && extent > a->stride))
        return windows;
    return 1;
}

/* The outputs of a band, if about `positions` of the axis fit in a tile. */
static int64_t band_length(const pool_plan *plan, int level, int64_t positions) {
    const pool_pass *pass = &plan->passes[level];
    const window_axis *a = &pass->axis;
    bool nearly_fits = max_i64(a->in, a->out) <= 2 * positions;
    int64_t band = max_i64(nearly_fits ? a->out : positions / a->stride, least_band(plan, level));
    if (band >= a->out)
        return band;
    /* Transposition works best on two vectors of rows or more, and wastes the lanes left over. */
    int64_t two_vectors = 2 * lanes_of(plan);
    if (level == plan->pass_count - 2 && pass[1].transposed)
        return max_i64(band / two_vectors, 1) * two_vectors;
    if (pass->method == POOL_SCAN && !pass->transposed)
        return band - band % (pool_scan_block(a) * a->dilation);
    return ceil_div(a->out, a->out / band);
}

static void choose_tile(pool_plan *plan, int level, int64_t planes) {
    pool_pass *pass = &plan->passes[level];
    const window_axis *a = &pass->axis;
    if (plan->turned_planes || (level && pass->transposed && !plan->inner_first)) {
        /* All that was turned, or that the outer pass left, which is in the cache already. */
        pass->tile_band = a->out;
        pass->tile_planes = planes;
        return;
    }
    int64_t position_bytes = max_i64(pass->inner_in, pass->inner_out) * pool_op_bytes(plan->op);
    int64_t positions = tile_bytes(plan, pass) / position_bytes;
    int64_t band = band_length(plan, level, positions);
    int64_t planes_together = max_i64(positions / max_i64(a->in, a->out), 1);
    if (pass->transposed)
        planes_together = round_up(planes_together, POOL_GROUP * lanes_of(plan));

    /* Every thread should get a tile of the outermost pass. */
    if (level == 0 && plan->threads > 1) {
        planes_together = min_i64(planes_together, ceil_div(planes, plan->threads));
        band = min_i64(band, ceil_div(a->out, ceil_div(plan->threads, planes)));
    }
    pass->tile_band = min_i64(band, a->out);
    pass->tile_planes = band < a->out ? 1 : min_i64(planes_together, planes);
}

/* What is transposed at a time shares L1 with the tile. */
static void choose_transposed_part(const pool_plan *plan, pool_pass *pass) {
    const window_axis *a = &pass->axis;
    int64_t bytes = plan->l1_bytes * 3 / 8, vector_bytes = plan->routines->vector_bytes;
    int64_t vectors =
        pass->reduces_on_the_way ? 1 : clamp_i64(bytes / vector_bytes / a->in, 2, POOL_GROUP);
    int64_t position_bytes = vectors * vector_bytes;
    int64_t positions = max_i64(bytes / position_bytes, BAND_MIN_WINDOWS * window_extent(a));
    pass->set_rows = position_bytes / pool_op_bytes(plan->op);
    pass->chunk = clamp_i64(positions / a->stride, 1, pass->tile_band);
}

void pool_choose_tiles(pool_plan *plan) {
    int64_t planes = plan->planes;
    for (int level = 0; level < plan->pass_count; level++) {
        pool_pass *pass = &plan->passes[level];
        choose_tile(plan, level, planes);
        if (pass->transposed)
            choose_transposed_part(plan, pass);
        planes = (plan->inner_first ? pool_tile_inputs(pass) : pool_tile_outputs(pass)) *
                 pass->inner_planes;
    }
}
