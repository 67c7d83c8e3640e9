/* Sizes the tiles of a pool's passes, and lays out each thread's scratch. */
#include "backends/cpu/pool/plan.h"

enum {
    /* A tile's input. A smaller one costs more to set up, and a larger one leaves L1. */
    TILE_BYTES = 16384,
    /* Where neighbouring bands repeat work, a band spans this many windows. */
    BAND_MIN_WINDOWS = 4,
    /* What is transposed at a time. */
    TRANSPOSED_BYTES = 12288,
    /* Tiles that need no scratch are only there to be shared among threads. */
    UNBUFFERED_TILE_BYTES = 65536,
    /* A longer row is transposed as segments of itself rather than with other rows. */
    LONG_ROW = 16384,
    MAX_THREAD_BYTES = 64 << 20,
};

/* The most input positions in a band of `outputs`: the last one also takes what is left over. */
static int64_t band_input(const window_axis *a, int64_t outputs) {
    return min_i64(a->in, outputs * a->stride + window_extent(a));
}

/* The fewest outputs in an efficient band. */
static int64_t least_band(const pool_plan *plan, int level, int64_t lanes) {
    const pool_pass *pass = &plan->passes[level];
    const window_axis *a = &pass->axis;
    int64_t extent = window_extent(a), windows = ceil_div(BAND_MIN_WINDOWS * extent, a->stride);
    bool last = level == plan->pass_count - 1;
    if (pass->transposed)
        return a->in <= LONG_ROW ? a->out : max_i64(LONG_ROW / a->stride, lanes * windows);
    if (pass->method == POOL_SCAN)
        return 2 * a->kernel * a->dilation;
    bool repeats = (plan->inner_first && !last) || (plan->widened && level == 0);
    if (pass->two_axes || (repeats && extent > a->stride))
        return windows;
    return 1;
}

static void choose_tile(pool_plan *plan, int level, int64_t planes) {
    pool_pass *pass = &plan->passes[level];
    const window_axis *a = &pass->axis;
    int64_t lanes = plan->routines->vector_bytes / 4;
    /* Transposition works best on two vectors of rows or more, and wastes the lanes left over. */
    bool feeds_transposed = level == plan->pass_count - 2 && pass[1].transposed;
    int64_t budget = TILE_BYTES;
    if (plan->pass_count == 1 && pass->method != POOL_STENCIL && !plan->widened &&
        plan->op != POOL_OP_ARGMAX)
        budget = UNBUFFERED_TILE_BYTES;
    int64_t positions =
        budget / (max_i64(pass->inner_in, pass->inner_out) * pool_op_bytes(plan->op));
    int64_t length = max_i64(a->in, a->out);

    int64_t band = length <= 2 * positions ? a->out : positions / a->stride;
    band = max_i64(band, least_band(plan, level, lanes));
    if (band < a->out && feeds_transposed)
        band = max_i64(band / (2 * lanes), 1) * 2 * lanes;
    else if (band < a->out && pass->method == POOL_SCAN && !pass->transposed)
        band -= band % (a->kernel * a->dilation);
    else if (band < a->out)
        band = ceil_div(a->out, a->out / band);
    if (pass->two_axes)
        band = min_i64(band, POOL_STENCIL_MAX_ROWS);
    int64_t together = max_i64(positions / length, 1);
    if (pass->transposed)
        together = round_up(together, POOL_GROUP * lanes);

    if (level == 0 && plan->threads > 1) {
        together = min_i64(together, ceil_div(planes, plan->threads));
        band = min_i64(band, ceil_div(a->out, ceil_div(plan->threads, planes)));
    }
    pass->tile_band = min_i64(band, a->out);
    pass->tile_planes = band < a->out ? 1 : min_i64(together, planes);
}

/* Returns the place of `bytes` that have a margin on either side. */
static int64_t reserve(pool_plan *plan, int64_t bytes) {
    int64_t at = plan->thread_bytes;
    plan->thread_bytes += round_up(bytes, MEMORY_ALIGNMENT) + POOL_MARGIN;
    return at;
}

static void reserve_work(pool_plan *plan, int64_t in_bytes, int64_t out_bytes) {
    plan->work_at[0] = reserve(plan, in_bytes);
    plan->work_at[1] = reserve(plan, out_bytes);
    if (plan->op == POOL_OP_ARGMAX)
        plan->work_at[2] = reserve(plan, out_bytes);
}

bool pool_plan_tiles(pool_plan *plan) {
    int64_t size = pool_op_bytes(plan->op), planes = plan->planes;
    int64_t vector_bytes = plan->routines->vector_bytes;
    bool with_offsets = plan->op == POOL_OP_ARGMAX;
    int64_t longest_scan = 0;
    plan->thread_bytes = POOL_MARGIN;
    for (int level = 0; level < plan->pass_count; level++) {
        pool_pass *pass = &plan->passes[level];
        const window_axis *a = &pass->axis;
        choose_tile(plan, level, planes);
        if (pass->method == POOL_SCAN)
            longest_scan = max_i64(longest_scan, a->kernel);
        int64_t in = pass->tile_planes * band_input(a, pass->tile_band);
        int64_t out = pass->tile_planes * pass->tile_band;
        int64_t in_bytes = in * pass->inner_in * size, out_bytes = out * pass->inner_out * size;
        if (level == 0 && plan->widened) {
            plan->wide_in_at = reserve(plan, in_bytes);
            plan->wide_out_at = reserve(plan, out_bytes);
        }
        if (level == 0 && with_offsets)
            plan->offsets_at = reserve(plan, out_bytes);

        if (level < plan->pass_count - 1) {
            int64_t between = plan->inner_first ? in * pass->inner_out : out * pass->inner_in;
            pass->values_at = reserve(plan, between * size);
            if (with_offsets)
                pass->offsets_at = reserve(plan, between * size);
            planes = (plan->inner_first ? in : out) * pass->inner_planes;
        } else if (pass->transposed) {
            int64_t vectors = clamp_i64(TRANSPOSED_BYTES / vector_bytes / a->in, 2, POOL_GROUP);
            int64_t position_bytes = vectors * vector_bytes;
            int64_t positions =
                max_i64(TRANSPOSED_BYTES / position_bytes, BAND_MIN_WINDOWS * window_extent(a));
            pass->set_rows = position_bytes / size;
            pass->chunk = clamp_i64(positions / a->stride, 1, pass->tile_band);
            reserve_work(plan, band_input(a, pass->chunk) * position_bytes,
                         pass->chunk * position_bytes);
        } else if (pass->method == POOL_STENCIL) {
            reserve_work(plan, in_bytes, out_bytes);
        }
    }
    plan->suffixes_at = reserve(plan, longest_scan * POOL_GROUP * vector_bytes);
    return plan->thread_bytes <= MAX_THREAD_BYTES;
}
