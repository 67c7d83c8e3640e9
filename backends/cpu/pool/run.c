/* Takes each tile of a pool through its passes, on all threads. */
#include "backends/cpu/pool/plan.h"

#include "backends/cpu/support/nan_watch.h"
#include "base/parallel.h"

#include <string.h>

typedef struct request {
    const pool_plan *plan;
    const char *x, *x_end;
    char *y;
    int64_t *indices;
    pool_op op;
    /* Once a thread has started: its own scratch, and the end of its share of the output. */
    char *scratch;
    const char *y_end;
} request;

/* Values, and their offsets if they have any. */
typedef struct place {
    char *values, *offsets;
    bool in_scratch;
    const float *row_divisors; /* if the values are sums */
    uintptr_t upcoming;
    int64_t upcoming_bytes;
} place;

typedef struct tile {
    int64_t planes;
    window_axis axis;
    int64_t in, out; /* elements before it */
    int64_t begin;   /* its first output along the axis */
} tile;

static place advance(place p, int64_t bytes) {
    p.values += bytes;
    p.offsets = p.offsets ? p.offsets + bytes : NULL;
    return p;
}

static tile band_at(const pool_pass *pass, int64_t plane, int64_t begin, int64_t end) {
    const window_axis *a = &pass->axis;
    int64_t first;
    tile t = {1, pool_band(a, begin, end, &first), .begin = begin};
    t.in = (plane * a->in + first) * pass->inner_in;
    t.out = (plane * a->out + begin) * pass->inner_out;
    return t;
}

static tile tile_at(const pool_pass *pass, int64_t planes, int64_t plane, int64_t begin) {
    tile t = band_at(pass, plane, begin, min_i64(begin + pass->tile_band, pass->axis.out));
    t.planes = min_i64(pass->tile_planes, planes - plane);
    return t;
}

static const float *divisors_of(const pool_pass *pass, const tile *t) {
    return pass->divisors ? pass->divisors + t->begin : NULL;
}

/* Nothing past the input is fetched, for the reason given at fetch_pace. */
static place with_upcoming(const request *r, place from, int64_t bytes) {
    if (!from.in_scratch) {
        from.upcoming = (uintptr_t)from.values + (uintptr_t)bytes;
        from.upcoming_bytes = clamp_i64(r->x_end - from.values - bytes, 0, bytes);
    }
    return from;
}

static void run_pass(const request *r, const pool_pass *pass, const tile *t, int64_t inner,
                     place from, place to) {
    const int64_t *work = r->plan->work_at;
    int64_t size = pool_op_bytes(pass->op), bytes = t->planes * t->axis.in * inner * size;
    int64_t out_bytes = t->planes * t->axis.out * (pass->two_axes ? pass->inner_out : inner) * size;
    from = with_upcoming(r, from, bytes);
    pool_job job = {
        pass,
        r->op,
        t->axis,
        t->planes,
        inner,
        from.values,
        to.values,
        from.offsets,
        to.offsets,
        .leaves_sums = pass->leaves_sums,
        .row_divisors = pass->two_axes ? divisors_of(pass, t) : from.row_divisors,
        .upcoming = from.upcoming,
        .upcoming_bytes = from.upcoming_bytes,
        .has_margin = from.in_scratch || (from.values - r->x >= POOL_MARGIN &&
                                          r->x_end - from.values >= bytes + POOL_MARGIN),
        .may_spill = to.in_scratch || r->y_end - to.values >= out_bytes + POOL_MARGIN,
        .streams_src = !from.in_scratch && from.upcoming_bytes == bytes,
        .streams_dst = !to.in_scratch && r->y_end - to.values >= 2 * out_bytes,
        .work = {r->scratch + work[0], r->scratch + work[1], r->scratch + work[2]},
        .suffixes = r->scratch + r->plan->suffixes_at,
    };
    if (pool_tiles_exactly(&t->axis) && !pass->transposed && pass->method != POOL_FOLD) {
        job.axis.in *= t->planes;
        job.axis.out *= t->planes;
        job.planes = 1;
    }
    r->plan->routines->run(&job);
}

static void run_planes(const request *r, const pool_pass *pass, int64_t planes, place from,
                       place to);

static void run_tile(const request *r, const pool_pass *pass, const tile *t, place from, place to) {
    const pool_plan *plan = r->plan;
    place between = {r->scratch + pass->values_at,
                     plan->op == POOL_OP_ARGMAX ? r->scratch + pass->offsets_at : NULL, true};
    if (pass == &plan->passes[plan->pass_count - 1]) {
        run_pass(r, pass, t, pass->inner_in, from, to);
    } else if (plan->inner_first) {
        run_planes(r, pass + 1, t->planes * t->axis.in * pass->inner_planes, from, between);
        run_pass(r, pass, t, pass->inner_out, between, to);
    } else {
        run_pass(r, pass, t, pass->inner_in, from, between);
        between.row_divisors = divisors_of(pass, t);
        if (!from.in_scratch) {
            int64_t bytes = t->planes * t->axis.in * pass->inner_in * pool_op_bytes(pass->op);
            from = with_upcoming(r, from, bytes);
            between.upcoming = from.upcoming;
            between.upcoming_bytes = from.upcoming_bytes;
        }
        run_planes(r, pass + 1, t->planes * t->axis.out * pass->inner_planes, between, to);
    }
}

static void run_planes(const request *r, const pool_pass *pass, int64_t planes, place from,
                       place to) {
    int64_t size = pool_op_bytes(pass->op);
    for (int64_t plane = 0; plane < planes; plane += pass->tile_planes) {
        for (int64_t begin = 0; begin < pass->axis.out; begin += pass->tile_band) {
            tile t = tile_at(pass, planes, plane, begin);
            place own = advance(from, t.in * size);
            own.row_divisors = from.row_divisors ? from.row_divisors + plane : NULL;
            run_tile(r, pass, &t, own, advance(to, t.out * size));
        }
    }
}

/* Adds each window's corner to the offsets of `count` outputs from `first` on. */
static void write_indices(const request *r, const int32_t *offsets, int64_t first, int64_t count) {
    const pool *p = &r->plan->pool;
    int last = p->rank - 1;
    int64_t at[MAX_RANK] = {0}, steps[MAX_RANK] = {0}, corner = 0, rest = first;
    for (int a = last; a >= 0; a--) {
        const window_axis *axis = &p->axes[a];
        at[a] = rest % axis->out;
        rest /= axis->out;
        steps[a] = axis->out > 1 ? axis->stride * p->index_strides[a] : 0;
        corner += at[a] * steps[a] - axis->pad_begin * p->index_strides[a];
    }
    for (int64_t done = 0; done < count;) {
        int64_t run = min_i64(count - done, p->axes[last].out - at[last]);
        r->plan->routines->resolve(offsets + done, corner, steps[last], r->indices + first + done,
                                   run);
        done += run;
        at[last] += run;
        corner += run * steps[last];
        for (int a = last; a > 0 && at[a] == p->axes[a].out; a--) {
            corner += steps[a - 1] - at[a] * steps[a];
            at[a] = 0;
            at[a - 1]++;
        }
    }
}

static void run_outer_tile(const request *r, const tile *t) {
    const pool_plan *plan = r->plan;
    const pool_pass *pass = plan->passes;
    int64_t size = (int64_t)tarn_dtype_size(plan->type);
    int64_t outputs = t->planes * t->axis.out * pass->inner_out;
    char *x = (char *)r->x + t->in * size, *y = r->y + t->out * size;
    place from = {x}, to = {y};
    if (plan->widened) {
        from = (place){r->scratch + plan->wide_in_at, NULL, true};
        to = (place){r->scratch + plan->wide_out_at, NULL, true};
        plan->routines->widen(plan->type, x, (float *)from.values,
                              t->planes * t->axis.in * pass->inner_in);
    }
    if (plan->op == POOL_OP_ARGMAX)
        to.offsets = r->scratch + plan->offsets_at;
    run_tile(r, pass, t, from, to);
    if (plan->widened)
        plan->routines->narrow(plan->type, (const float *)to.values, y, outputs);
    if (to.offsets)
        write_indices(r, (const int32_t *)to.offsets, t->out, outputs);
}

static tile outer_tile(const pool_plan *plan, int64_t index) {
    const pool_pass *pass = plan->passes;
    int64_t bands = ceil_div(pass->axis.out, pass->tile_band);
    return tile_at(pass, plan->planes, index / bands * pass->tile_planes,
                   index % bands * pass->tile_band);
}

/* Returns the first tile that may have lost a NaN, or `end`. */
static int64_t try_quick_max(request r, int64_t begin, int64_t end) {
    r.op = POOL_OP_QUICK_MAX;
    unsigned before = nan_watch_begin();
    for (; begin < end; begin++) {
        tile t = outer_tile(r.plan, begin);
        run_outer_tile(&r, &t);
        if (nan_watch_tripped())
            break;
    }
    nan_watch_end(before);
    return begin;
}

static void run_outer_tiles(void *context, int64_t begin, int64_t end, int thread) {
    request r = *(const request *)context;
    const pool_plan *plan = r.plan;
    tile last = outer_tile(plan, end - 1);
    int64_t outputs = last.out + last.planes * last.axis.out * plan->passes->inner_out;
    r.y_end = r.y + outputs * (int64_t)tarn_dtype_size(plan->type);
    r.scratch += thread * plan->thread_bytes;
    for (int64_t i = plan->tries_quick_max ? try_quick_max(r, begin, end) : begin; i < end; i++) {
        tile t = outer_tile(plan, i);
        run_outer_tile(&r, &t);
    }
}

/* By the quick maximum, if that meets no NaN. */
static void run_lone_tile(request *r, const tile *t) {
    r->op = POOL_OP_QUICK_MAX;
    bool done = false;
    if (r->plan->tries_quick_max) {
        unsigned before = nan_watch_begin();
        run_outer_tile(r, t);
        done = !nan_watch_tripped();
        nan_watch_end(before);
    }
    r->op = r->plan->op;
    if (!done)
        run_outer_tile(r, t);
}

static int64_t set_width(const pool_plan *plan) {
    return plan->pool.axes[plan->pool.rank - 1].in;
}

static void run_turned_sets(void *context, int64_t begin, int64_t end, int thread) {
    const request *whole = context;
    const pool_plan *plan = whole->plan;
    int64_t width = set_width(plan), lanes = plan->routines->vector_bytes / (int64_t)sizeof(float);
    int64_t in = pool_inputs(plan) / width, out = pool_outputs(plan) / width;
    char *scratch = whole->scratch + thread * plan->thread_bytes;
    char *from = scratch + plan->wide_in_at, *to = scratch + plan->wide_out_at;
    request r = {plan, from, from, to, .scratch = scratch, .y_end = to};
    tile t = outer_tile(plan, 0);
    for (int64_t first = begin * width; first < end * width; first += width) {
        int64_t count = min_i64(width, plan->turned_planes - first);
        for (int64_t at = 0; at < width; at += lanes) {
            int64_t own = min_i64(at, count - 1);
            plan->routines->to_lanes((const float *)whole->x + (first + own) * in, count - own, in,
                                     in, (float *)from + at, width);
        }
        run_lone_tile(&r, &t);
        for (int64_t at = 0; at < count; at += lanes)
            plan->routines->to_rows((float *)to + at, width, count - at, out, out,
                                    (float *)whole->y + (first + at) * out);
    }
}

void native_pool_run(const pool_plan *plan, const void *x, void *y, int64_t *indices,
                     void *scratch) {
    const pool_pass *pass = plan->passes;
    int64_t inputs = pool_inputs(plan), elements = inputs + pool_outputs(plan);
    int64_t tiles =
        ceil_div(plan->planes, pass->tile_planes) * ceil_div(pass->axis.out, pass->tile_band);
    const char *x_end = (const char *)x + inputs * (int64_t)tarn_dtype_size(plan->type);
    request r = {plan, x, x_end, y, indices, plan->op, scratch};
    if (plan->turned_planes)
        parallel_for(ceil_div(plan->turned_planes, set_width(plan)), elements, run_turned_sets, &r);
    else
        parallel_for(tiles, elements / tiles, run_outer_tiles, &r);
}

/* Methods for an axis that is not the last, with whole vectors, touch nothing beside their taps. */
size_t native_pool_band_bytes(const pool_plan *plan, const window_axis *lines) {
    const pool_pass *last = &plan->passes[plan->pass_count - 1];
    bool suits = !plan->widened && !plan->turned_planes && plan->op != POOL_OP_ARGMAX &&
                 last->method != POOL_STENCIL &&
                 last->inner_in * pool_op_bytes(plan->op) >= plan->routines->vector_bytes &&
                 !memcmp(&plan->passes->axis, lines, sizeof *lines);
    return suits ? (size_t)plan->thread_bytes : 0;
}

void native_pool_run_band(const pool_plan *plan, const void *x, void *y, int64_t plane,
                          int64_t begin, int64_t end, void *scratch) {
    const pool_pass *pass = plan->passes;
    request r = {plan, x, x, y, .scratch = scratch, .y_end = y};
    for (; begin < end; begin += pass->tile_band) {
        tile t = band_at(pass, plane, begin, min_i64(begin + pass->tile_band, end));
        int64_t unread = clamp_i64(-window_reach(&t.axis), 0, t.axis.in);
        t.axis.in -= unread;
        t.axis.pad_end += unread;
        run_lone_tile(&r, &t);
    }
}
