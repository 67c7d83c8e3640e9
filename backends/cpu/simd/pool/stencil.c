/* Small windows over the last axis or two. A column of one vector's width is walked from top to
 * bottom: each input row is reduced once, and stays in a register while windows need it. The masks
 * for the borders are the same all the way down. */
#include "backends/cpu/simd/pool/shuffle.h"

enum { MAX_KERNEL = 5, MAX_STRIDE = 4, MAX_PARTS = 15, LONG_ROW_VECTORS = 16 };

typedef struct sweep {
    const pool_pass *pass;
    pool_op op;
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

/* A row of POOL_STENCILS with its operation, which are constants wherever they are passed. */
typedef struct form {
    pool_op op;
    int height, descent, width, stride;
} form;

typedef struct column {
    vint real[MAX_KERNEL]; /* the lanes in which each tap is on the input */
    vint first_offset;
    vfloat divisor;
    int64_t tap_bytes;
    int32_t tap_offset, row_offset;
} column;

/* An input row, or the rows of a window so far: reduced along the row, or else as the vectors that
 * its taps are picked from. */
typedef struct row {
    cell parts[MAX_PARTS];
} row;

/* With fewer output rows than input rows, reducing down the column first saves shuffles and masks.
 * It would change which of two equal values gives the index. */
INLINE bool goes_down_first(form f) {
    return f.descent > 1 && f.op != POOL_OP_ARGMAX;
}

INLINE int first_part(form f, int tap) {
    return f.stride == 3 ? 3 * tap : tap_leader(f.stride, tap);
}

INLINE int part_count(form f) {
    return goes_down_first(f) ? first_part(f, f.width - 1) + f.stride : 1;
}

/* Negative if the tap can leave the input on the left, and positive if on the right. */
INLINE int tap_side(form f, int tap) {
    return pool_masks_every_tap(f.width, f.stride) ? 2 * tap - 1 : tap - (f.width - 1) / 2;
}

/* The lanes whose window starts less than `limit` elements after the first lane's. */
INLINE vint lanes_before(form f, int64_t limit) {
#define EIGHT(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define SIXTY_FOUR(n)                                                                              \
    EIGHT(n), EIGHT(n + 8), EIGHT(n + 16), EIGHT(n + 24), EIGHT(n + 32), EIGHT(n + 40),            \
        EIGHT(n + 48), EIGHT(n + 56)
    static const int32_t words[] = {SIXTY_FOUR(0)};
    static const int8_t bytes[] = {SIXTY_FOUR(0), SIXTY_FOUR(64)};
    int64_t size = pool_op_bytes(f.op);
    const char *numbers = size == 1 ? (const char *)bytes : (const char *)words;
    vfloat v[MAX_STRIDE];
    UNROLLED for (int i = 0; i < f.stride; i++) v[i] = vload(numbers + i * VECTOR_BYTES);
    vfloat starts = pick_strided(size, v, f.stride, 0);
    int8_t near = (int8_t)clamp_i64(limit, 0, INT8_MAX);
    return size == 1 ? (vint)((vint8)starts < near) : (vint)starts < (int32_t)near;
}

/* `start` is where the first lane's window starts. */
INLINE column column_at(form f, const sweep *s, int64_t start) {
    const window_axis *a = &s->columns;
    const pool_pass *pass = s->pass;
    column c = {.tap_bytes = (f.stride == 1 ? a->dilation : 1) * pool_op_bytes(f.op),
                .tap_offset = f.height > 1 ? pass->column_tap_offset : pass->tap_offset,
                .row_offset = pass->tap_offset};
    vint count = {0};
    UNROLLED for (int tap = 0; tap < f.width; tap++) {
        int64_t at = start + tap * a->dilation;
        if (tap_side(f, tap) < 0) {
            c.real[tap] = ~lanes_before(f, -at);
            c.first_offset += ~c.real[tap] & c.tap_offset;
            count -= pass->count_padding ? ~(vint){0} : c.real[tap];
        } else if (tap_side(f, tap) > 0) {
            c.real[tap] = lanes_before(f, a->in - at);
            count -= pass->count_padding ? lanes_before(f, a->in + a->pad_end - at) : c.real[tap];
        } else {
            count += 1;
        }
    }
    c.divisor = __builtin_convertvector(count, vfloat);
    return c;
}

INLINE cell merge_all(pool_op op, const cell *cells, int count) {
    cell result = cells[0];
    UNROLLED for (int i = 1; i + 1 < count; i += 2) result =
        merge_two(op, result, cells[i], cells[i + 1]);
    return count % 2 ? result : merge(op, result, cells[count - 1]);
}

INLINE cell reduce_along(form f, const column *c, const row *r) {
    cell cells[MAX_KERNEL];
    UNROLLED for (int tap = 0; tap < f.width; tap++) {
        vfloat parts[MAX_STRIDE];
        UNROLLED for (int i = 0; i < f.stride; i++) parts[i] =
            r->parts[first_part(f, tap) + i].value;
        vfloat v = pick_strided(pool_op_bytes(f.op), parts, f.stride, tap);
        if (tap_side(f, tap))
            v = is_float_max(f.op) ? vselect(c->real[tap], v, neutral(f.op))
                                   : select_bits(c->real[tap], v, neutral(f.op));
        cells[tap] = (cell){v, tap ? (vint){0} + tap * c->tap_offset : c->first_offset};
    }
    return merge_all(f.op, cells, f.width);
}

INLINE void read_row(form f, const column *c, uintptr_t x, bool real, row *r) {
    if (!real) {
        UNROLLED for (int i = 0; i < part_count(f); i++) r->parts[i] = (cell){neutral(f.op)};
        return;
    }
    UNROLLED for (int tap = 0; tap < f.width; tap++) {
        const char *from = (const char *)x + tap_leader(f.stride, tap) * c->tap_bytes;
        UNROLLED for (int i = 0; i < f.stride; i++) r->parts[first_part(f, tap) + i] =
            (cell){vload(from + i * VECTOR_BYTES)};
    }
    if (!goes_down_first(f))
        r->parts[0] = reduce_along(f, c, r);
}

/* Gives a row to each open window that holds it. In the first of them, it is tap `tap`. */
INLINE void take_row(form f, const column *c, const row *r, int tap, bool restart, row *open) {
    UNROLLED for (int w = 0; w * f.descent <= tap; w++) {
        int own_tap = tap - w * f.descent;
        UNROLLED for (int i = 0; i < part_count(f); i++) {
            cell part = {r->parts[i].value, r->parts[i].offset + own_tap * c->row_offset};
            open[w].parts[i] = !own_tap || restart ? part : merge(f.op, open[w].parts[i], part);
        }
    }
}

INLINE void fetch_ahead(uintptr_t *ahead, int bytes) {
    fetch_lines(*ahead, bytes);
    *ahead += (uintptr_t)bytes;
}

/* Walks a column of each plane, over the output rows from `first` on that share a phase of the
 * dilation. Addresses are integers, as those of padding lie outside the input. */
INLINE void walk_down(form f, sweep *s, int64_t o, int64_t first) {
    int kept = f.height - f.descent;
    int64_t start = o * f.stride - s->columns.pad_begin;
    const column c = column_at(f, s, start);
    int64_t step = kept && f.descent == 1 ? s->rows.dilation : 1;
    uintptr_t pitch = (uintptr_t)(s->src_pitch * step), y_pitch = (uintptr_t)(s->dst_pitch * step);
    uintptr_t src_ahead = s->src_ahead, dst_ahead = s->dst_ahead;
    const float *row_divisors = s->row_divisors;
    uintptr_t to_offsets = (uintptr_t)s->dst_offsets - (uintptr_t)s->dst;
    uintptr_t x_end = (uintptr_t)s->src + (uintptr_t)(start * pool_op_bytes(f.op));
    uintptr_t y_end = (uintptr_t)s->dst + (uintptr_t)(o * pool_op_bytes(f.op));
    for (int64_t planes = s->planes; planes; planes--) {
        uintptr_t top = x_end, x = top + (uintptr_t)((first - s->rows.pad_begin) * s->src_pitch);
        uintptr_t y = y_end + (uintptr_t)(first * s->dst_pitch);
        x_end += (uintptr_t)(s->rows.in * s->src_pitch);
        y_end += (uintptr_t)(s->rows.out * s->dst_pitch);
        int64_t at = first;
        row open[MAX_KERNEL], r;
        /* Padding must not give the index. Of the kernels with offsets, only 3 starts in it. */
        bool skips_first = f.op == POOL_OP_ARGMAX && f.height > 2 && x < top;
        UNROLLED for (int tap = 0; tap < kept; tap++, x += pitch) {
            read_row(f, &c, x, x >= top && x < x_end, &r);
            take_row(f, &c, &r, tap, tap == 1 && skips_first, open);
        }
        do {
            UNROLLED for (int tap = kept; tap < f.height; tap++, x += pitch) {
                read_row(f, &c, x, tap <= (f.height - 1) / 2 || __builtin_expect(x < x_end, 1), &r);
                take_row(f, &c, &r, tap, tap == 1 && skips_first, open);
            }
            skips_first = false;
            cell result = goes_down_first(f) ? reduce_along(f, &c, open) : open->parts[0];
            if (f.op == POOL_OP_MEAN)
                result.value /= f.height > 1 ? c.divisor * row_divisors[at] : c.divisor;
            vstore((void *)y, in_order(result.value, f.stride));
            if (f.op == POOL_OP_ARGMAX)
                vstore((void *)(y + to_offsets), in_order((vfloat)result.offset, f.stride));
            UNROLLED for (int w = 0; w * f.descent < kept; w++) {
                UNROLLED for (int i = 0; i < part_count(f); i++) open[w].parts[i] =
                    open[w + 1].parts[i];
            }
            fetch_ahead(&src_ahead, f.descent * f.stride * VECTOR_BYTES);
            fetch_ahead(&dst_ahead, VECTOR_BYTES);
            at += step;
        } while ((y += y_pitch) < y_end);
    }
    s->src_ahead = src_ahead;
    s->dst_ahead = dst_ahead;
}

/* Each stencil and operation is a function of its own, which leaves its loop enough registers. */
typedef void walker(sweep *s, int64_t o, int64_t first);

#define NAME(op, height, descent, width, stride) walk_##op##_##height##descent##width##stride
#define DEFINE(op, height, descent, width, stride)                                                 \
    static void NAME(op, height, descent, width, stride)(sweep * s, int64_t o, int64_t first) {    \
        if (is_compiled(op) && pool_has_stencil(op, width, stride))                                \
            walk_down((form){op, height, descent, width, stride}, s, o, first);                    \
    }
#define ENTRY(op, ...) [op] = NAME(op, __VA_ARGS__),
#define DEFINE_EACH(...) POOL_OPS(DEFINE, __VA_ARGS__)
#define ENTRIES(...) {POOL_OPS(ENTRY, __VA_ARGS__)},
POOL_STENCILS(DEFINE_EACH)
static walker *const walkers[][POOL_OP_COUNT] = {POOL_STENCILS(ENTRIES)};

static void walk(sweep *s) {
    walker *walk_column = walkers[s->pass->stencil][s->op];
    int64_t lanes = VECTOR_BYTES / pool_op_bytes(s->op), last = max_i64(s->columns.out - lanes, 0);
    int64_t phases = min_i64(s->rows.dilation, s->rows.out);
    for (int64_t o = s->begin; o < s->end; o += lanes) {
        for (int64_t phase = 0; phase < phases; phase++)
            walk_column(s, min_i64(o, last), phase);
    }
}

/* For one axis with long rows: the vectors of a row's interior stand in for a column's rows. */
static void walk_along(sweep *s, int64_t size) {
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
    sweep s = {pass, job->op, job->src, job->dst, job->dst_offsets, job->planes, *a, pass->columns};
    if (!pass->two_axes) {
        s.planes = 1;
        s.rows = window_identity(job->planes);
        s.columns = *a;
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
    bool spills = s.dst_pitch < VECTOR_BYTES && !job->may_spill;
    if (spills) {
        s.dst = job->work[1];
        s.dst_offsets = job->work[2];
    }

    if (pass->two_axes) {
        float divisors[POOL_STENCIL_MAX_ROWS];
        if (pass->op == POOL_OP_MEAN)
            list_divisors(job, divisors);
        s.row_divisors = divisors;
        walk(&s);
    } else {
        walk_along(&s, pool_op_bytes(pass->op));
    }

    if (spills)
        memcpy(job->dst, s.dst, dst_bytes);
    if (spills && job->dst_offsets)
        memcpy(job->dst_offsets, s.dst_offsets, dst_bytes);
}
