/* Pools the last axis with one row in each lane, which suits any window, stride and row length. */
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/pool/shuffle.h"

/* More at once only wait for one another. */
enum { MOST_FETCHED_LINES = 8 };

/* Rows that are transposed together. Places and pitches count floats. */
typedef struct row_set {
    int64_t count, from, from_pitch, to, to_pitch;
    const float *divisors; /* one for each row; may be NULL */
} row_set;

/* While it works in the cache, a pass fetches what comes next: so many bytes with each four floats.
 */
typedef struct fetcher {
    uintptr_t at, end, pace;
} fetcher;

/* Some outputs of each row. */
typedef struct chunk {
    const pool_job *job;
    pool_routine *by_rows;
    window_axis axis;
    int64_t first_input, first_output;
    const float *divisors;
    fetcher *ahead;
} chunk;

/* Windows in lanes. Steps count floats. */
typedef struct windows {
    const float *lanes;
    int64_t count, step, taps, tap_step;
    const float *divisors;
    vfloat row_divisors;
} windows;

INLINE void enter_lanes(const float *x, row_set rows, int64_t length, float *lanes, int64_t width,
                        fetcher *ahead) {
    if (length < 4 || rows.count < LANES) {
        SIMD(rows_to_lanes)(x, rows.count, rows.from_pitch, length, lanes, width);
        return;
    }
    int64_t places[LANES];
    place_rows(places, LANES, rows.from_pitch);
    fetcher f = *ahead;
    for (int64_t next = 0; next < length; next += 4) {
        int64_t at = min_i64(next, length - 4);
        four_to_lanes(x + at, places, lanes + at * width, width);
        for (uintptr_t end = f.at < f.end ? f.at + f.pace : 0; f.at < end; f.at += CACHE_LINE)
            fetch_lines(f.at, 1);
    }
    ahead->at = f.at;
}

/* Windows `first` to `first + last`. Those after repeat the last. */
INLINE void reduce_four(pool_op op, windows w, int64_t first, int64_t last, vfloat v[4]) {
    const float *x = w.lanes + first * w.step;
    UNROLLED for (int i = 0; i < 4; i++) v[i] = vload(x + min_i64(i, last) * w.step);
    for (int64_t tap = 1; tap < w.taps; tap++) {
        x += w.tap_step;
        UNROLLED for (int i = 0; i < 4; i++) v[i] =
            combine(op, v[i], vload(x + min_i64(i, last) * w.step));
    }
    if (op == POOL_OP_MEAN) {
        UNROLLED for (int i = 0; i < 4; i++) v[i] /=
            w.row_divisors * w.divisors[first + min_i64(i, last)];
    }
}

/* With `spills`, three floats after each row may be overwritten. */
INLINE void leave_lanes(pool_op op, windows w, row_set rows, bool spills, float *y) {
    int64_t places[LANES];
    vfloat v[4];
    place_rows(places, rows.count, rows.to_pitch);
    if (w.count >= 4) {
        for (int64_t next = 0; next < w.count; next += 4) {
            int64_t at = min_i64(next, w.count - 4);
            reduce_four(op, w, at, 3, v);
            four_to_rows(v, places, y + at);
        }
        return;
    }
    reduce_four(op, w, 0, w.count - 1, v);
    if (spills) {
        four_to_rows(v, places, y);
    } else {
        const vfloat results[] = {v[0], v[1], v[2]};
        SIMD(lanes_to_rows)((const float *)results, LANES, rows.count, rows.to_pitch, w.count, y);
    }
}

INLINE row_set rows_from(row_set rows, int64_t first) {
    return (row_set){rows.count - first, rows.from + first * rows.from_pitch,
                     rows.from_pitch,    rows.to + first * rows.to_pitch,
                     rows.to_pitch,      rows.divisors ? rows.divisors + first : NULL};
}

INLINE void write_results(pool_op op, const chunk *c, windows w, row_set rows) {
    const pool_job *job = c->job;
    w.row_divisors = op == POOL_OP_MEAN && rows.divisors ? vload(rows.divisors) : vsplat(1);
    if (op == POOL_OP_MEAN && rows.divisors && rows.count < LANES)
        w.row_divisors = vselect(vlane_numbers() < (int32_t)rows.count, w.row_divisors,
                                 vsplat(rows.divisors[rows.count - 1]));
    bool spills = w.count == job->axis.out && w.count == rows.to_pitch &&
                  (job->may_spill || rows.count >= LANES + 3);
    leave_lanes(op, w, rows, spills, (float *)job->dst + rows.to + c->first_output);
}

/* The padding is written once, and stays while the rows pass. */
INLINE void reduce_on_the_way(pool_op op, const chunk *c, row_set rows) {
    const window_axis *a = &c->axis;
    float *lanes = (float *)c->job->work[0];
    int64_t length = (a->out - 1) * a->stride + window_extent(a);
    int64_t first = clamp_i64(a->pad_begin, 0, length);
    int64_t real = min_i64(a->in, length - first);
    for (int64_t i = 0; i < first; i++)
        vstore(lanes + i * LANES, neutral(op));
    for (int64_t i = first + real; i < length; i++)
        vstore(lanes + i * LANES, neutral(op));
    windows w = {lanes, a->out, a->stride * LANES, a->kernel, a->dilation * LANES, c->divisors};
    const float *x = (const float *)c->job->src + c->first_input;
    for (; rows.count > 0; rows = rows_from(rows, LANES)) {
        enter_lanes(x + rows.from, rows, real, lanes + first * LANES, LANES, c->ahead);
        write_results(op, c, w, rows);
    }
}

INLINE void reduce_between(pool_op op, const chunk *c, row_set rows) {
    const pool_job *job = c->job;
    const float *x = (const float *)job->src + c->first_input;
    pool_job turned = {job->pass,
                       op,
                       c->axis,
                       .planes = 1,
                       .src = job->work[0],
                       .dst = job->work[1],
                       .dst_offsets = job->work[2],
                       .leaves_sums = true,
                       .suffixes = job->suffixes};
    for (; rows.count > 0; rows = rows_from(rows, turned.inner)) {
        int64_t width = turned.inner = min_i64(round_up(rows.count, LANES), job->pass->set_rows);
        for (int64_t r = 0; r < width; r += LANES) {
            row_set own = rows_from(rows, r);
            enter_lanes(x + own.from, own, c->axis.in, (float *)job->work[0] + r, width, c->ahead);
        }
        c->by_rows(&turned);
        for (int64_t r = 0; r < width; r += LANES) {
            row_set own = rows_from(rows, r);
            windows w = {(const float *)turned.dst + r, c->axis.out, width, 1, 0, c->divisors};
            write_results(op, c, w, own);
            if (op == POOL_OP_ARGMAX)
                SIMD(lanes_to_rows)
            ((const float *)turned.dst_offsets + r, width, own.count, own.to_pitch, w.count,
             (float *)job->dst_offsets + own.to + c->first_output);
        }
    }
}

static const float *list_divisors(const pool_job *job, const window_axis *a) {
    float *divisors = (float *)job->work[2];
    pool_range interior = pool_interior(a);
    for (int64_t o = interior.begin; o < interior.end; o += LANES)
        vstore(divisors + o, vsplat((float)a->kernel));
    for (int64_t o = 0; o < interior.begin; o++)
        divisors[o] = pool_divisor(a, o, job->pass->count_padding);
    for (int64_t o = interior.end; o < a->out; o++)
        divisors[o] = pool_divisor(a, o, job->pass->count_padding);
    return divisors;
}

/* Outputs [begin, end) of each row. */
static void pool_row_set(chunk c, row_set rows, int64_t begin, int64_t end) {
    const pool_job *job = c.job;
    for (c.first_output = begin; c.first_output < end; c.first_output += job->pass->chunk) {
        c.axis = pool_band(&job->axis, c.first_output,
                           min_i64(c.first_output + job->pass->chunk, end), &c.first_input);
        if (job->op == POOL_OP_MEAN)
            c.divisors = list_divisors(job, &c.axis);
        if (job->pass->reduces_on_the_way)
            WITH_OP(job->op, takes_plain_floats(each), reduce_on_the_way, &c, rows)
        else
            WITH_OP(job->op, pool_op_bytes(each) == 4, reduce_between, &c, rows)
    }
}

/* For too few rows to fill the lanes: each lane takes a segment of one row's interior. */
static void pool_segments(chunk c, row_set rows, int64_t segment) {
    const window_axis *a = &c.job->axis;
    int64_t begin = pool_interior(a).begin;
    pool_row_set(c, rows, 0, begin);
    for (int64_t r = 0; r < rows.count; r++) {
        row_set own = rows_from(rows, r);
        float divisors[LANES];
        vstore(divisors, vsplat(own.divisors ? *own.divisors : 1));
        row_set segments = {LANES, own.from, segment * a->stride, own.to, segment, divisors};
        pool_row_set(c, segments, begin, begin + segment);
    }
    pool_row_set(c, rows, begin + LANES * segment, a->out);
}

void SIMD(pool_transposed)(const pool_job *job, pool_routine *by_rows) {
    const window_axis *a = &job->axis;
    int64_t fours = ceil_div(job->planes, LANES) * ceil_div(max_i64(a->in, 1), 4);
    int64_t lines = min_i64(ceil_div(job->upcoming_bytes, fours * CACHE_LINE), MOST_FETCHED_LINES);
    fetcher ahead = {job->upcoming, job->upcoming + (uintptr_t)job->upcoming_bytes,
                     (uintptr_t)lines * CACHE_LINE};
    chunk c = {job, by_rows, .ahead = &ahead};
    row_set all = {job->planes, 0, a->in, 0, a->out, job->row_divisors};

    pool_range interior = pool_interior(a);
    /* The last output is left out, as its band takes all that remains of the row. */
    int64_t segment = (interior.end - interior.begin - 1) / LANES, few = job->planes % LANES;
    if (few > LANES / 2 || segment * a->stride < max_i64(window_extent(a), 32))
        few = 0;
    int64_t whole = job->planes - few;
    int64_t together = job->pass->chunk < a->out ? job->pass->set_rows : whole;
    for (int64_t row = 0; row < whole; row += together) {
        row_set rows = rows_from(all, row);
        rows.count = min_i64(together, whole - row);
        pool_row_set(c, rows, 0, a->out);
    }
    if (few)
        pool_segments(c, rows_from(all, whole), segment);
}
