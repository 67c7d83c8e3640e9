/* Engine "reduce" on float32. */
#include "graph/ops/math/reduce.h"
#include "backends/backend.h"
#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "base/parallel.h"

/* Sums are made in pieces, as a long one in float32 stops growing. */
enum { SPAN_PIECE = 512 * LANES, ROW_PIECE = 512, COLUMNS = 512 };

INLINE float fold_identity(fold f) {
    return f == FOLD_MAX ? -INFINITY : f == FOLD_MIN ? INFINITY : 0;
}

/* The fold that joins two results of `f`. */
INLINE fold fold_joiner(fold f) {
    return f == FOLD_MAX || f == FOLD_MIN ? f : FOLD_SUM;
}

INLINE vfloat fold_vector(fold f, vfloat total, vfloat x) {
    switch (f) {
    case FOLD_ABS:
        return total + vabs(x);
    case FOLD_SQUARE:
        return vfma(x, x, total);
    /* A comparison's mask of all ones is a NaN. */
    case FOLD_MAX:
        return (vfloat)((vint)vmax(x, total) | vis_nan(x));
    case FOLD_MIN:
        return (vfloat)((vint)vmin(x, total) | vis_nan(x));
    default:
        return total + x;
    }
}

INLINE double join(fold f, double a, double b) {
    if (fold_joiner(f) == FOLD_SUM)
        return a + b;
    return isnan(b) || (f == FOLD_MAX ? b > a : b < a) ? b : a;
}

INLINE float fold_piece(fold f, const float *x, int64_t count, float centre) {
    vfloat identity = vsplat(fold_identity(f)), a = identity, b = a, c = a, d = a;
    for (; count >= 4 * LANES; count -= 4 * LANES, x += 4 * LANES) {
        a = fold_vector(f, a, vload(x) - centre);
        b = fold_vector(f, b, vload(x + LANES) - centre);
        c = fold_vector(f, c, vload(x + 2 * LANES) - centre);
        d = fold_vector(f, d, vload(x + 3 * LANES) - centre);
    }
    fold joiner = fold_joiner(f);
    a = fold_vector(joiner, fold_vector(joiner, a, b), fold_vector(joiner, c, d));
    FOR_VECTORS(count, {
        vfloat v = vload_lanes(x + i, n) - centre;
        a = fold_vector(f, a, n == LANES ? v : vselect(vlane_numbers() < (int32_t)n, v, identity));
    });
    if (joiner == FOLD_SUM)
        return vsum(a);
    float best = a[0];
#pragma GCC unroll 16
    for (int i = 1; i < LANES; i++)
        best = (f == FOLD_MAX ? a[i] > best : a[i] < best) ? a[i] : best;
    return vany(vis_nan(a)) ? NAN : best;
}

INLINE void fold_row(fold f, float *totals, const float *x, int64_t count) {
    FOR_VECTORS(count,
                vstore(totals + i, fold_vector(f, vload(totals + i), vload_lanes(x + i, n))));
}

#define FOLDS(X) X(FOLD_SUM) X(FOLD_ABS) X(FOLD_SQUARE) X(FOLD_MAX) X(FOLD_MIN)

double SIMD(fold_span)(fold f, const float *x, int64_t count, float centre) {
    double total = fold_identity(f);
    for (int64_t at = 0; at < count; at += SPAN_PIECE) {
        int64_t n = min_i64(SPAN_PIECE, count - at);
        switch (f) {
#define PIECE(name)                                                                                \
    case name:                                                                                     \
        total = join(name, total, fold_piece(name, x + at, n, centre));                            \
        break;
            FOLDS(PIECE)
        }
    }
    return total;
}

/* `totals` has room for whole vectors. */
static void fold_into(fold f, float *totals, const float *x, int64_t count) {
    switch (f) {
#define ROW(name)                                                                                  \
    case name:                                                                                     \
        fold_row(name, totals, x, count);                                                          \
        break;
        FOLDS(ROW)
    }
}

typedef struct reducer {
    const float *in;
    float *out;
    reduction reduction;
    fold fold;
    walk kept, reduced;
    int64_t count; /* of the elements that make one result */
} reducer;

/* The totals that may have overflowed or vanished. */
INLINE vint doubtful(fold f, vfloat totals) {
    if (fold_joiner(f) != FOLD_SUM)
        return (vint){0};
    return ~(vabs(totals) < INFINITY) |
           (vabs(totals) < (f == FOLD_SQUARE ? LEAST_SOUND_SQUARES : 0));
}

/* `total` is what float32 made of the elements at `in`. */
INLINE double confirm(const reducer *r, const float *in, double total) {
    bool redo = doubtful(r->fold, vsplat((float)total))[0];
    return redo ? SIMD(sum_in_double)(r->fold, &r->reduced, in, 0) : total;
}

static float finish(const reducer *r, double total) {
    return (float)(r->reduction == REDUCE_MEAN      ? total / (double)r->count
                   : r->reduction == REDUCE_L2      ? sqrt(total)
                   : r->reduction == REDUCE_LOG_SUM ? log(total)
                                                    : total);
}

/* One result, whose elements lie in spans. */
static float reduce_spans(const reducer *r, const float *in) {
    const walk *w = &r->reduced;
    if (w->rank == 1)
        return finish(r, confirm(r, in, SIMD(fold_span)(r->fold, in, r->count, 0)));
    double total = fold_identity(r->fold);
    for (cursor c = cursor_start(w, 0, r->count); c.length; cursor_next(w, &c))
        total = join(r->fold, total, SIMD(fold_span)(r->fold, in + c.offset[0], c.length, 0));
    return finish(r, confirm(r, in, total));
}

static void clear(fold f, float *totals, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vstore(totals + i, vsplat(fold_identity(f)));
}

/* Up to COLUMNS results whose elements lie side by side. */
static void reduce_columns(const reducer *r, const float *in, float *out, int64_t count) {
    const walk *w = &r->reduced;
    float totals[COLUMNS] = {0}, piece[COLUMNS];
    clear(r->fold, totals, count);
    for (int64_t row = 0; row < r->count; row += ROW_PIECE) {
        clear(r->fold, piece, count);
        int64_t end = min_i64(row + ROW_PIECE, r->count);
        for (cursor c = cursor_start(w, row, end); c.length; cursor_next(w, &c)) {
            for (int64_t i = 0; i < c.length; i++)
                fold_into(r->fold, piece, in + c.offset[0] + i * walk_step(w, 0), count);
        }
        fold_into(fold_joiner(r->fold), totals, piece, count);
    }
    vint doubts = {0};
    for (int64_t i = 0; i < count; i++)
        out[i] = finish(r, totals[i]);
    FOR_VECTORS(count,
                doubts |= doubtful(r->fold, vload(totals + i)) & (vlane_numbers() < (int32_t)n));
    for (int64_t i = 0; vany(doubts) && i < count; i++)
        out[i] = finish(r, confirm(r, in + i, totals[i]));
}

static void reduce_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const reducer *r = context;
    int64_t stride = walk_step(&r->kept, 1);
    for (cursor c = cursor_start(&r->kept, begin, end); c.length; cursor_next(&r->kept, &c)) {
        const float *in = r->in + c.offset[1];
        float *out = r->out + c.offset[0];
        for (int64_t i = 0; i < c.length && stride == 1; i += COLUMNS)
            reduce_columns(r, in + i, out + i, min_i64(COLUMNS, c.length - i));
        for (int64_t i = 0; i < c.length && stride != 1; i++)
            out[i] = reduce_spans(r, in + i * stride);
    }
}

static tarn_status *run_reduce(step *s) {
    reducer *r = s->state;
    r->in = s->call.in[0].data;
    r->out = s->call.out[0].data;
    parallel_for(walk_count(&r->kept), r->count, reduce_range, r);
    return NULL;
}

static fold fold_of(reduction kind) {
    switch (kind) {
    case REDUCE_MAX:
        return FOLD_MAX;
    case REDUCE_MIN:
        return FOLD_MIN;
    case REDUCE_L1:
        return FOLD_ABS;
    case REDUCE_L2:
    case REDUCE_SUM_SQUARE:
        return FOLD_SQUARE;
    default:
        return FOLD_SUM;
    }
}

static tarn_status *prepare_reduce(prepare_context *context, step *s) {
    const reduce_params *p = s->call.params;
    tensor *in = &s->call.in[0];
    if (in->type != TARN_FLOAT32 || tensor_count(in) == 0 || p->reduction == REDUCE_PRODUCT ||
        p->reduction == REDUCE_LOG_SUM_EXP)
        return declined();
    reducer *r;
    NEW(context->memory, r, 1);
    r->reduction = p->reduction;
    r->fold = fold_of(p->reduction);
    reduce_walks(in, p->axes, &r->kept, &r->reduced);
    /* In the plain layout, one of the two walks always ends in neighbouring elements. */
    if (walk_step(&r->kept, 1) != 1 && walk_step(&r->reduced, 0) != 1) {
        in->layout = LAYOUT_PLAIN;
        reduce_walks(in, p->axes, &r->kept, &r->reduced);
    }
    r->count = walk_count(&r->reduced);
    s->call.out[0].layout = LAYOUT_PLAIN;
    s->state = r;
    s->run = run_reduce;
    return NULL;
}

const kernel SIMD(reduce_kernels)[] = {
    {"reduce", prepare_reduce, KERNEL_PICKS_LAYOUTS},
    {0},
};
