/* Small windows over the last axis or two. A column of one vector's width is walked from top to
 * bottom: each input row is reduced once, and stays in a register while windows need it. The masks
 * for the borders are the same all the way down. */
#include "backends/cpu/native/simd/pool/shuffle.h"

enum { MAX_KERNEL = 5, CACHE_LINE = 64, LONG_ROW_VECTORS = 16 };

typedef struct sweep {
    const pool_pass *pass;
    const char *src;
    char *dst, *dst_offsets;
    int64_t planes;
    window_axis rows, columns;
    int64_t src_pitch, dst_pitch; /* bytes */
    int64_t begin, end;           /* output columns */
    const float *row_divisors;
    /* Hardware does not foresee a walk down columns, so the next tile is fetched from these. */
    uintptr_t src_ahead, dst_ahead;
} sweep;

typedef struct column {
    vint real[MAX_KERNEL]; /* the lanes in which each tap is on the input */
    vint first_offset;
    vfloat divisor;
    int64_t tap_bytes;
    int32_t tap_offset;
} column;

/* The lanes whose window starts less than `limit` elements after the first lane's. */
INLINE vint lanes_before(pool_op op, int stride, int64_t limit) {
#define EIGHT(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define SIXTY_FOUR(n)                                                                              \
    EIGHT(n), EIGHT(n + 8), EIGHT(n + 16), EIGHT(n + 24), EIGHT(n + 32), EIGHT(n + 40),            \
        EIGHT(n + 48), EIGHT(n + 56)
    static const int32_t words[] = {SIXTY_FOUR(0)};
    static const int8_t bytes[] = {SIXTY_FOUR(0), SIXTY_FOUR(64)};
    int8_t near = (int8_t)clamp_i64(limit, 0, INT8_MAX);
    if (pool_op_bytes(op) == 1)
        return (vint)((vint8)load_strided(1, (const char *)bytes, stride, 0) < near);
    return (vint)load_strided(4, (const char *)words, stride, 0) < (int32_t)near;
}

/* `start` is where the first lane's window starts. */
INLINE column column_at(pool_op op, int kernel, int stride, const sweep *s, int64_t start) {
    const window_axis *a = &s->columns;
    const pool_pass *pass = s->pass;
    column c = {.tap_bytes = a->dilation * pool_op_bytes(op),
                .tap_offset = pass->two_axes ? pass->column_tap_offset : pass->tap_offset};
    vint count = {0};
    UNROLLED for (int tap = 0; tap < kernel; tap++) {
        int64_t at = start + tap * a->dilation;
        /* The middle tap is real, so each of the others can only leave on its own side. */
        if (tap < (kernel - 1) / 2) {
            c.real[tap] = ~lanes_before(op, stride, -at);
            c.first_offset += ~c.real[tap] & c.tap_offset;
            count -= pass->count_padding ? ~(vint){0} : c.real[tap];
        } else if (tap > (kernel - 1) / 2) {
            c.real[tap] = lanes_before(op, stride, a->in - at);
            count -= pass->count_padding ? lanes_before(op, stride, a->in + a->pad_end - at)
                                         : c.real[tap];
        }
    }
    c.divisor = __builtin_convertvector(count + 1, vfloat);
    return c;
}

INLINE cell merge_all(pool_op op, const cell *cells, int count) {
    cell result = cells[0];
    UNROLLED for (int i = 1; i + 1 < count; i += 2) result =
        merge_two(op, result, cells[i], cells[i + 1]);
    return count % 2 ? result : merge(op, result, cells[count - 1]);
}

INLINE cell reduce_row(pool_op op, int kernel, int stride, const column *c, const char *x) {
    cell cells[MAX_KERNEL];
    UNROLLED for (int tap = 0; tap < kernel; tap++) {
        vfloat v = stride == 1 ? vload(x + tap * c->tap_bytes)
                               : load_strided(pool_op_bytes(op), x, stride, tap);
        if (tap != (kernel - 1) / 2)
            v = op == POOL_OP_MAX || op == POOL_OP_ARGMAX
                    ? vselect(c->real[tap], v, neutral(op))
                    : select_bits(c->real[tap], v, neutral(op));
        cells[tap] = (cell){v, tap ? (vint){0} + tap * c->tap_offset : c->first_offset};
    }
    return merge_all(op, cells, kernel);
}

/* Offsets for the rows' taps. A first row that is padding takes the place of the second. */
INLINE cell reduce_rows(pool_op op, int height, const cell *rows, int32_t tap_offset, bool padded) {
    cell cells[MAX_KERNEL];
    UNROLLED for (int tap = 0; tap < height; tap++) cells[tap] =
        (cell){rows[tap].value, rows[tap].offset + tap * tap_offset};
    if (op == POOL_OP_ARGMAX && height > 2 && padded)
        cells[0] = cells[1];
    return merge_all(op, cells, height);
}

INLINE void fetch_ahead(uintptr_t *ahead, int bytes) {
    UNROLLED for (int i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const void *)(*ahead + (uintptr_t)i));
    *ahead += (uintptr_t)bytes;
}

/* Walks the output rows from `o` on that share a phase of the dilation. */
INLINE void walk_down(pool_op op, int kernel, int stride, int axes, sweep *s, const column *c,
                      int64_t from, int64_t to, int64_t o) {
    int height = axes == 2 ? kernel : 1, descent = axes == 2 ? stride : 1, kept = height - descent;
    int64_t step = axes == 2 && stride == 1 ? s->rows.dilation : 1;
    int64_t pitch = s->src_pitch * step, size = s->src_pitch * s->rows.in;
    int64_t at = (o - s->rows.pad_begin) * s->src_pitch;
    const char *x = s->src + from;
    cell rows[MAX_KERNEL], padding = {neutral(op)};
    UNROLLED for (int i = 0; i < kept; i++, at += pitch) rows[i] =
        (uint64_t)at < (uint64_t)size ? reduce_row(op, kernel, stride, c, x + at) : padding;
    for (to += o * s->dst_pitch; o < s->rows.out; o += step, to += step * s->dst_pitch) {
        bool padded = at < kept * pitch;
        UNROLLED for (int i = kept; i < height; i++, at += pitch) {
            bool real = i <= (height - 1) / 2 || __builtin_expect(at < size, true);
            rows[i] = real ? reduce_row(op, kernel, stride, c, x + at) : padding;
        }
        cell result = reduce_rows(op, height, rows, s->pass->tap_offset, padded);
        if (op == POOL_OP_MEAN)
            result.value /= axes == 2 ? c->divisor * s->row_divisors[o] : c->divisor;
        vstore(s->dst + to, in_order(result.value, stride));
        if (op == POOL_OP_ARGMAX)
            vstore(s->dst_offsets + to, in_order((vfloat)result.offset, stride));
        UNROLLED for (int i = 0; i < kept; i++) rows[i] = rows[i + descent];
        fetch_ahead(&s->src_ahead, descent * stride * VECTOR_BYTES);
        fetch_ahead(&s->dst_ahead, VECTOR_BYTES);
    }
}

INLINE void walk_columns(pool_op op, int kernel, int stride, int axes, sweep *shared) {
    sweep s = *shared; /* which no store can then alias */
    int64_t size = pool_op_bytes(op), lanes = VECTOR_BYTES / size;
    int64_t last = max_i64(s.columns.out - lanes, 0);
    int64_t phases = axes == 2 && stride == 1 ? min_i64(s.rows.dilation, s.rows.out) : 1;
    for (int64_t next = s.begin; next < s.end; next += lanes) {
        int64_t o = min_i64(next, last), start = o * stride - s.columns.pad_begin;
        column c = column_at(op, kernel, stride, &s, start);
        for (int64_t plane = 0; plane < s.planes; plane++) {
            for (int64_t phase = 0; phase < phases; phase++)
                walk_down(op, kernel, stride, axes, &s, &c,
                          plane * s.rows.in * s.src_pitch + start * size,
                          plane * s.rows.out * s.dst_pitch + o * size, phase);
        }
    }
    shared->src_ahead = s.src_ahead;
    shared->dst_ahead = s.dst_ahead;
}

/* The planner gives neither bytes a stride of 4, nor offsets a kernel of 5. */
INLINE void walk_any_op(int kernel, int stride, int axes, sweep *s) {
    pool_op op = s->pass->op;
    if (op == POOL_OP_MEAN)
        walk_columns(POOL_OP_MEAN, kernel, stride, axes, s);
    else if (op == POOL_OP_MAX)
        walk_columns(POOL_OP_MAX, kernel, stride, axes, s);
    else if (op == POOL_OP_ARGMAX && kernel <= 4)
        walk_columns(POOL_OP_ARGMAX, kernel, stride, axes, s);
    else if (op == POOL_OP_MAX_UINT8 && stride <= 2)
        walk_columns(POOL_OP_MAX_UINT8, kernel, stride, axes, s);
    else if (stride <= 2)
        walk_columns(POOL_OP_MAX_INT8, kernel, stride, axes, s);
}

#define DEFINE(kernel, stride, axes)                                                               \
    static void walk_##kernel##_##stride##_##axes(sweep *s) {                                      \
        walk_any_op(kernel, stride, axes, s);                                                      \
    }
#define LIST(kernel, stride, axes) walk_##kernel##_##stride##_##axes,
POOL_STENCILS(DEFINE)
static void (*const walks[])(sweep *) = {POOL_STENCILS(LIST)};

/* For one axis with long rows: the vectors of a row's interior stand in for a column's rows. */
static void walk_along(sweep *s, int64_t size) {
    void (*walk)(sweep *) = walks[s->pass->stencil];
    int64_t lanes = VECTOR_BYTES / size;
    pool_range interior = pool_interior(&s->columns);
    int64_t begin = round_up(interior.begin, lanes), vectors = (interior.end - begin) / lanes;
    if (vectors < max_i64(LONG_ROW_VECTORS, s->rows.out)) {
        walk(s);
        return;
    }
    sweep along = *s;
    along.planes = 1;
    along.rows = window_identity(vectors);
    along.src_pitch = VECTOR_BYTES * s->columns.stride;
    along.dst_pitch = VECTOR_BYTES;
    along.begin = begin;
    along.end = begin + 1;
    for (int64_t row = 0; row < s->rows.out; row++) {
        along.src = s->src + row * s->src_pitch;
        along.dst = s->dst + row * s->dst_pitch;
        along.dst_offsets = s->dst_offsets ? s->dst_offsets + row * s->dst_pitch : NULL;
        walk(&along);
    }
    s->end = begin;
    walk(s);
    s->begin = begin + vectors * lanes;
    s->end = s->columns.out;
    walk(s);
}

static sweep sweep_of(const pool_job *job) {
    const pool_pass *pass = job->pass;
    const window_axis *a = &job->axis;
    sweep s = {pass, job->src, job->dst, job->dst_offsets, job->planes, *a, pass->columns};
    if (!pass->two_axes) {
        s.planes = 1;
        s.rows = window_identity(job->planes);
        s.columns = *a;
        /* Rows that their windows tile exactly make one long row. */
        if (a->kernel == a->stride && a->pad_begin == 0 && a->in == a->out * a->stride) {
            s.rows = window_identity(1);
            s.columns.in *= job->planes;
            s.columns.out *= job->planes;
        }
    }
    s.src_pitch = s.columns.in * pool_op_bytes(pass->op);
    s.dst_pitch = s.columns.out * pool_op_bytes(pass->op);
    s.end = s.columns.out;
    return s;
}

/* Only rows at either end can have a divisor other than the kernel's size. */
static void list_divisors(const pool_job *job, float *divisors) {
    int64_t out = job->axis.out;
    float whole = (float)job->axis.kernel;
    for (int64_t o = 0; o < out; o += LANES)
        vstore(divisors + o, vsplat(whole));
    for (int64_t o = 0; o < out && divisor_at(job, o) != whole; o++)
        divisors[o] = divisor_at(job, o);
    for (int64_t o = out - 1; o >= 0 && divisor_at(job, o) != whole; o--)
        divisors[o] = divisor_at(job, o);
}

void SIMD(pool_stencil)(const pool_job *job) {
    const pool_pass *pass = job->pass;
    sweep s = sweep_of(job);
    size_t src_bytes = (size_t)(s.planes * s.rows.in * s.src_pitch);
    size_t dst_bytes = (size_t)(s.planes * s.rows.out * s.dst_pitch);
    s.src_ahead = (uintptr_t)job->src + (job->streams_src ? src_bytes : 0);
    s.dst_ahead = (uintptr_t)job->dst + (job->streams_dst ? dst_bytes : 0);
    if (!job->has_margin)
        s.src = memcpy(job->work[0], job->src, src_bytes);
    bool spills = s.dst_pitch < VECTOR_BYTES;
    if (spills) {
        s.dst = job->work[1];
        s.dst_offsets = job->work[2];
    }

    if (pass->two_axes) {
        float divisors[POOL_STENCIL_MAX_ROWS];
        if (pass->op == POOL_OP_MEAN)
            list_divisors(job, divisors);
        s.row_divisors = divisors;
        walks[pass->stencil](&s);
    } else {
        walk_along(&s, pool_op_bytes(pass->op));
    }

    if (spills)
        memcpy(job->dst, s.dst, dst_bytes);
    if (spills && job->dst_offsets)
        memcpy(job->dst_offsets, s.dst_offsets, dst_bytes);
}
