/* Chooses a pool's passes. */
#include "backends/cpu/pool/plan.h"

#include "backends/cpu/support/nan_watch.h"
#include "base/parallel.h"

#include <string.h>

enum {
    /* A scan reads each input twice, and then spends about this many taps on an output. */
    SCAN_OVERHEAD = 4,
    /* Such a window is summed in order, and its padding is written out. */
    ON_THE_WAY_MAX_EXTENT = 512,
    /* A fold reads each element once for every window that holds it. */
    FOLD_MAX_OVERLAP = 4,
    FOLD_MIN_KERNEL = 16,
    FOLD_MIN_APART = 8, /* for a window that is alone, or that overlaps little */
    /* Transposition moves every element, even those that no window reads. */
    TRANSPOSED_MAX_SPARSITY = 8,
    /* Whole axes above an inner one merge only this far: more rows at once defeat prefetching. */
    MERGED_MAX_ROWS = 64,
    TURNED_MAX_ROW = 12,
};

static bool is_whole(const window_axis *a) {
    return a->out == 1 && a->kernel == a->in && a->dilation == 1 && a->pad_begin == 0;
}

/* Drops axes of one element, and joins neighbours that are both unpooled or both pooled whole. */
static pool merge_axes(const pool *p, bool with_indices) {
    pool merged = *p;
    merged.rank = 0;
    bool ends_pooled = false;
    for (int a = 0; a < p->rank; a++) {
        if (p->axes[a].in > 1)
            ends_pooled = !window_is_identity(&p->axes[a]);
    }
    for (int a = 0; a < p->rank; a++) {
        window_axis axis = p->axes[a];
        bool identity = window_is_identity(&axis);
        if (identity && axis.in == 1)
            continue;
        int last = merged.rank - 1;
        if (last >= 0 &&
            (!with_indices || merged.index_strides[last] == axis.in * p->index_strides[a])) {
            const window_axis *before = &merged.axes[last];
            window_axis joined = window_identity(before->in * axis.in);
            bool whole = is_whole(before) && is_whole(&axis) &&
                         (ends_pooled || joined.in <= MERGED_MAX_ROWS);
            if (whole) {
                joined.kernel = joined.in;
                joined.out = 1;
            }
            if (whole || (identity && window_is_identity(before))) {
                axis = joined;
                merged.rank--;
            }
        }
        merged.axes[merged.rank] = axis;
        merged.index_strides[merged.rank++] = p->index_strides[a];
    }
    return merged;
}

/* Whether no window has tap `last` before the input, or tap `first` after it. */
static bool taps_reach_input(const window_axis *a, int64_t first, int64_t last) {
    return last * a->dilation >= a->pad_begin &&
           (a->out - 1) * a->stride + first * a->dilation - a->pad_begin < a->in;
}

static bool suits_stencil(const window_axis *a, bool masks_every_tap) {
    int64_t middle = (a->kernel - 1) / 2;
    return window_extent(a) <= POOL_STENCIL_MAX_EXTENT && (a->stride == 1 || a->dilation == 1) &&
           (taps_reach_input(a, middle, middle) ||
            (masks_every_tap && a->dilation <= a->in && taps_reach_input(a, 0, 1)));
}

/* Its place in POOL_STENCILS, or -1. */
static int find_stencil(const window_axis *rows, const window_axis *columns, pool_op op) {
#define ROW(...) {__VA_ARGS__},
    static const int64_t stencils[][4] = {POOL_STENCILS(ROW)};
    const int64_t wanted[] = {rows->kernel, rows->stride, columns->kernel, columns->stride};
    if (!pool_has_stencil(op, columns->kernel, columns->stride) || !suits_stencil(rows, false) ||
        !suits_stencil(columns, pool_masks_every_tap(columns->kernel, columns->stride)))
        return -1;
    for (int i = 0; i < (int)COUNT_OF(stencils); i++) {
        if (!memcmp(stencils[i], wanted, sizeof wanted))
            return i;
    }
    return -1;
}

static bool suits_scan(const window_axis *a, pool_op op, bool innermost) {
    int64_t overhead = innermost ? 2 * SCAN_OVERHEAD : SCAN_OVERHEAD;
    return op != POOL_OP_ARGMAX && (a->stride == 1 || a->dilation == 1) &&
           a->kernel >= 2 * a->stride + overhead && a->out >= 3 * a->dilation &&
           window_extent(a) <= 4 * a->in && (op != POOL_OP_MEAN || a->kernel <= POOL_SCAN_MAX_SUM);
}

static bool suits_fold(const window_axis *a, pool_op op, int64_t lanes) {
    pool_range interior = pool_interior(a);
    bool lies_apart =
        interior.end - interior.begin >= 4 && a->stride >= FOLD_MIN_APART && a->kernel >= lanes;
    return op != POOL_OP_ARGMAX && a->dilation == 1 &&
           a->kernel >= (a->out == 1 || lies_apart ? FOLD_MIN_APART : FOLD_MIN_KERNEL) &&
           (a->out <= FOLD_MAX_OVERLAP || a->kernel <= FOLD_MAX_OVERLAP * a->stride);
}

static void choose_method(pool_pass *pass, bool innermost, int vector_bytes) {
    const window_axis *a = &pass->axis, one_row = window_identity(1);
    pool_method by_rows = suits_scan(a, pass->op, innermost) ? POOL_SCAN : POOL_ROWS;
    if (!innermost) {
        pass->method =
            pass->inner_in * pool_op_bytes(pass->op) >= vector_bytes ? by_rows : POOL_ROWS;
    } else if ((pass->stencil = find_stencil(&one_row, a, pass->op)) >= 0) {
        pass->method = POOL_STENCIL;
    } else if (suits_fold(a, pass->op, vector_bytes / (int64_t)sizeof(float))) {
        pass->method = POOL_FOLD;
    } else {
        pass->method = by_rows;
        pass->transposed = a->stride / TRANSPOSED_MAX_SPARSITY < a->kernel;
        pass->reduces_on_the_way = pass->transposed && by_rows == POOL_ROWS &&
                                   pass->op != POOL_OP_ARGMAX &&
                                   window_extent(a) <= ON_THE_WAY_MAX_EXTENT;
    }
}

static bool has_empty_window(const window_axis *a) {
    /* A dilation past the input's length can step over it, in any window. */
    return window_taps(a, 0).count == 0 || window_taps(a, a->out - 1).count == 0 ||
           (a->kernel > 1 && a->dilation > a->in);
}

/* With more taps or more overlap, a pass for each axis repays its buffer and its division. */
static bool is_small(const window_axis *a) {
    return (a->kernel <= 3 || (a->kernel <= 5 && a->kernel < 2 * a->stride)) &&
           !has_empty_window(a);
}

static bool suits_pixels(const pool_plan *plan, const pool_pass *rows, const pool_pass *last) {
    return plan->op != POOL_OP_ARGMAX && is_small(&rows->axis) && is_small(&last->axis) &&
           last->inner_in * pool_op_bytes(plan->op) >= plan->routines->vector_bytes;
}

/* Its place in POOL_STENCILS, or -1. */
static int find_joint_stencil(const pool_plan *plan, const pool_pass *rows, const pool_pass *last) {
    /* A row narrower than a vector spills into the next, so rows must be written in order. */
    bool spills = last->axis.out * pool_op_bytes(plan->op) < plan->routines->vector_bytes;
    if (last->method != POOL_STENCIL || rows->axis.kernel == 1 ||
        (rows->axis.dilation > 1 && spills))
        return -1;
    return find_stencil(&rows->axis, &last->axis, plan->op);
}

/* Makes one pass of the last two, if there is a method for that. */
static void join_last_passes(pool_plan *plan) {
    if (plan->pass_count < 2)
        return;
    pool_pass *last = &plan->passes[plan->pass_count - 1], *rows = last - 1;
    int stencil = find_joint_stencil(plan, rows, last);
    if (rows->inner_planes > 1 || (stencil < 0 && !suits_pixels(plan, rows, last)))
        return;
    rows->method = stencil < 0 ? POOL_PIXELS : POOL_STENCIL;
    rows->stencil = stencil;
    rows->two_axes = true;
    rows->columns = last->axis;
    rows->column_tap_offset = last->tap_offset;
    plan->pass_count--;
}

static void list_passes(pool_plan *plan) {
    const pool *p = &plan->pool;
    plan->pass_count = 0;
    plan->planes = 1;
    int64_t *planes = &plan->planes;
    for (int a = 0; a < p->rank; a++) {
        if (window_is_identity(&p->axes[a])) {
            *planes *= p->axes[a].in;
            continue;
        }
        pool_pass *pass = &plan->passes[plan->pass_count++];
        *pass = (pool_pass){plan->op,      p->count_padding, .axis = p->axes[a],
                            .inner_in = 1, .inner_out = 1,   .inner_planes = 1};
        if (plan->op == POOL_OP_ARGMAX && pass->axis.kernel > 1)
            pass->tap_offset = (int32_t)(pass->axis.dilation * p->index_strides[a]);
        for (int inner = a + 1; inner < p->rank; inner++) {
            pass->inner_in *= p->axes[inner].in;
            pass->inner_out *= p->axes[inner].out;
        }
        choose_method(pass, a == p->rank - 1, plan->routines->vector_bytes);
        planes = &pass->inner_planes;
    }
    join_last_passes(plan);
}

static bool wastes_lanes(const pool_plan *plan) {
    const pool_pass *last = &plan->passes[plan->pass_count - 1];
    int64_t lanes = plan->routines->vector_bytes / pool_op_bytes(plan->op);
    if (last->method == POOL_STENCIL)
        return (last->two_axes ? last->columns.out : last->axis.out) <= lanes / 2;
    const pool_pass *by_rows = last->inner_in == 1 && plan->pass_count > 1 ? last - 1 : last;
    return by_rows->inner_in > 1 && by_rows->inner_in < lanes;
}

static void make_passes(pool_plan *plan, const pool_routines *widest) {
    plan->routines = widest;
    list_passes(plan);
    if (widest->narrower && wastes_lanes(plan)) {
        plan->routines = widest->narrower;
        list_passes(plan);
    }
}

/* A division costs as much as seven taps, so the last two axes share one where they can. */
static tarn_status *share_division(region *memory, pool_plan *plan) {
    pool_pass *last = &plan->passes[plan->pass_count - 1], *rows = last;
    if (last->method == POOL_PIXELS)
        return NULL;
    if (!last->two_axes) {
        if (plan->pass_count < 2 || !last->transposed || last[-1].inner_planes > 1)
            return NULL;
        rows--;
        rows->leaves_sums = true;
    }
    int64_t out = rows->axis.out, count = rows->tile_planes * out;
    float *divisors;
    NEW(memory, divisors, (size_t)(count + plan->routines->vector_bytes));
    for (int64_t o = 0; o < count + plan->routines->vector_bytes; o++)
        divisors[o] =
            o < out ? pool_divisor(&rows->axis, o, rows->count_padding) : divisors[o - out];
    rows->divisors = divisors;
    return NULL;
}

/* Only the inner axes first keep the row-major winner. That order also lets a stencil stream the
 * input, but repeats its work wherever tiles overlap. */
static bool goes_inner_first(const pool_plan *plan) {
    bool streams = plan->passes[plan->pass_count - 1].method == POOL_STENCIL;
    for (int i = 0; i < plan->pass_count - 1; i++) {
        const pool_pass *pass = &plan->passes[i];
        streams &= pass->axis.kernel == pass->axis.stride && pass->axis.dilation == 1 &&
                   pass->inner_out < pass->inner_in;
    }
    return streams || plan->op == POOL_OP_ARGMAX;
}

/* Whether something is pooled, byte distances fit in 64 bits, and offsets in 32. */
static bool in_range(const pool *p, bool with_indices) {
    bool pooled = false, overflow = false;
    int64_t inner_bytes = 1024, largest_offset = 0;
    for (int i = p->rank - 1; i >= 0; i--) {
        const window_axis *a = &p->axes[i];
        if (a->in == 0 || a->out == 0 || (with_indices && has_empty_window(a)))
            return false;
        pooled |= !window_is_identity(a);
        int64_t span = a->kernel * a->dilation + a->stride + a->pad_begin + a->pad_end;
        checked_mul(span, inner_bytes, &overflow);
        inner_bytes = checked_mul(inner_bytes, max_i64(a->in, a->out), &overflow);
        if (with_indices) {
            int64_t offset = checked_mul(window_extent(a) - 1, p->index_strides[i], &overflow);
            largest_offset = checked_add(largest_offset, offset, &overflow);
        }
    }
    return pooled && !overflow && largest_offset <= INT32_MAX / 2;
}

static bool passes_take_bytes(const pool_plan *plan) {
    const pool_pass *last = &plan->passes[plan->pass_count - 1];
    return !last->transposed && last->method != POOL_FOLD;
}

/* Where short rows would be transposed after a pass down them, whole planes are instead. */
static void turn_small_planes(pool_plan *plan) {
    pool *p = &plan->pool;
    const pool_pass *last = &plan->passes[plan->pass_count - 1];
    if (p->rank != 3 || plan->pass_count != 2 || !window_is_identity(p->axes) ||
        !last->transposed || last->axis.in > TURNED_MAX_ROW)
        return;
    int64_t bytes = plan->routines->vector_bytes, lanes = bytes / (int64_t)sizeof(float);
    for (int i = 1; i < p->rank; i++)
        bytes *= max_i64(p->axes[i].in, p->axes[i].out);
    int64_t width = min_i64(2 * plan->l1_bytes / bytes, POOL_GROUP) * lanes;
    if (!width || p->axes->in < width * plan->threads)
        return;
    plan->turned_planes = p->axes->in;
    memmove(p->axes, p->axes + 1, (size_t)(p->rank - 1) * sizeof *p->axes);
    p->axes[p->rank - 1] = window_identity(width);
    list_passes(plan);
}

tarn_status *native_pool_plan(region *memory, const cpu_description *cpu, const pool *p,
                              tarn_dtype type, bool with_indices, const pool_plan **result) {
    bool bytes = type == TARN_UINT8 || type == TARN_INT8;
    bool floats = type == TARN_FLOAT32 || type == TARN_FLOAT16 || type == TARN_BFLOAT16;
    bool supported =
        p->kind == POOL_MAX ? bytes || floats : p->kind == POOL_AVERAGE && floats && !with_indices;
    if (!supported || !in_range(p, with_indices))
        return declined();
    pool_plan *plan;
    NEW(memory, plan, 1);
    plan->l1_bytes = cpu->l1;
    plan->pool = merge_axes(p, with_indices);
    plan->type = type;
    plan->threads = parallel_threads();

    if (bytes && !with_indices) {
        plan->op = type == TARN_UINT8 ? POOL_OP_MAX_UINT8 : POOL_OP_MAX_INT8;
        make_passes(plan, cpu->simd->pool);
    }
    if (plan->pass_count == 0 || !passes_take_bytes(plan)) {
        plan->op = with_indices ? POOL_OP_ARGMAX : p->kind == POOL_MAX ? POOL_OP_MAX : POOL_OP_MEAN;
        plan->widened = type != TARN_FLOAT32;
        make_passes(plan, cpu->simd->pool);
    }
    if (type == TARN_FLOAT32 && !with_indices)
        turn_small_planes(plan);
    plan->inner_first = goes_inner_first(plan);
    plan->tries_quick_max = plan->op == POOL_OP_MAX && nan_watch_works(plan->routines->compare_nan);
    pool_choose_tiles(plan);
    if (!pool_lay_out_scratch(plan))
        return declined();
    if (plan->op == POOL_OP_MEAN)
        TRY(share_division(memory, plan));
    *result = plan;
    return NULL;
}

size_t native_pool_scratch_bytes(const pool_plan *plan) {
    return (size_t)(plan->thread_bytes * plan->threads);
}

double native_pool_cost(const pool *p) {
    double values = 1, separately = 0, taps = 1;
    for (int i = 0; i < p->rank; i++)
        values *= (double)p->axes[i].in;
    bool small = true;
    for (int i = 0; i < p->rank; i++) {
        const window_axis *a = &p->axes[i];
        if (window_is_identity(a) || !a->in)
            continue;
        values *= (double)a->out / (double)a->in;
        separately += values * (double)(min_i64(a->kernel, 2 * a->stride + SCAN_OVERHEAD) + 1);
        taps *= (double)a->kernel;
        small &= is_small(a);
    }
    return small ? values * taps : separately;
}
