/* Lays out each thread's scratch for a pool whose tiles are chosen. */
#include "backends/cpu/pool/plan.h"

enum { MAX_THREAD_BYTES = 64 << 20 };

/* Returns the place of `bytes` that have a margin on either side. */
static int64_t reserve(pool_plan *plan, int64_t bytes) {
    int64_t at = plan->thread_bytes;
    plan->thread_bytes += round_up(bytes, MEMORY_ALIGNMENT) + POOL_MARGIN;
    return at;
}

static void reserve_work(pool_plan *plan, int64_t in_bytes, int64_t out_bytes) {
    plan->work_at[0] = reserve(plan, in_bytes);
    plan->work_at[1] = reserve(plan, out_bytes);
    if (plan->op == POOL_OP_ARGMAX || plan->op == POOL_OP_MEAN)
        plan->work_at[2] = reserve(plan, out_bytes);
}

static void reserve_for_last_pass(pool_plan *plan, const pool_pass *pass, int64_t in_bytes,
                                  int64_t out_bytes) {
    if (pass->transposed) {
        int64_t position_bytes = pass->set_rows * pool_op_bytes(plan->op);
        const window_axis *a = &pass->axis;
        int64_t inputs = pass->reduces_on_the_way ? pass->chunk * a->stride + window_extent(a)
                                                  : pool_band_inputs(a, pass->chunk);
        reserve_work(plan, inputs * position_bytes, pass->chunk * position_bytes);
    } else if (pass->method == POOL_STENCIL) {
        reserve_work(plan, in_bytes, out_bytes);
    }
}

bool pool_lay_out_scratch(pool_plan *plan) {
    int64_t element_bytes = pool_op_bytes(plan->op), longest_scan = 0;
    bool with_offsets = plan->op == POOL_OP_ARGMAX;
    plan->thread_bytes = POOL_MARGIN;
    if (plan->turned_planes) {
        plan->wide_in_at = reserve(plan, pool_inputs(plan) * element_bytes);
        plan->wide_out_at = reserve(plan, pool_outputs(plan) * element_bytes);
    }
    for (int level = 0; level < plan->pass_count; level++) {
        pool_pass *pass = &plan->passes[level];
        if (pass->method == POOL_SCAN)
            longest_scan = max_i64(longest_scan, pass->axis.kernel);
        int64_t inputs = pool_tile_inputs(pass), outputs = pool_tile_outputs(pass);
        int64_t in_bytes = inputs * pass->inner_in * element_bytes;
        int64_t out_bytes = outputs * pass->inner_out * element_bytes;
        if (level == 0 && plan->widened) {
            plan->wide_in_at = reserve(plan, in_bytes);
            plan->wide_out_at = reserve(plan, out_bytes);
        }
        if (level == 0 && with_offsets)
            plan->offsets_at = reserve(plan, out_bytes);
        if (level == plan->pass_count - 1) {
            reserve_for_last_pass(plan, pass, in_bytes, out_bytes);
            break;
        }
        int64_t between = plan->inner_first ? inputs * pass->inner_out : outputs * pass->inner_in;
        pass->values_at = reserve(plan, between * element_bytes);
        if (with_offsets)
            pass->offsets_at = reserve(plan, between * element_bytes);
    }
    plan->suffixes_at = reserve(plan, longest_scan * POOL_GROUP * plan->routines->vector_bytes);
    return plan->thread_bytes <= MAX_THREAD_BYTES;
}
