/* Engine "reduce" on float32. */
#include "graph/ops/math/reduce.h"
#include "backends/backend.h"
#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/reduction/folds.h"
#include "base/parallel.h"

/* Sums are made in pieces, as a long one in float32 stops growing. */
enum { ROW_PIECE = 512, COLUMNS = 512 };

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

static float finish(const reducer *r, double total) {
    return (float)(r->reduction == REDUCE_MEAN      ? total / (double)r->count
                   : r->reduction == REDUCE_L2      ? sqrt(total)
                   : r->reduction == REDUCE_LOG_SUM ? log(total)
                                                    : total);
}

/* `totals` are what float32 made of the elements, of which the first lie `pitch` apart. */
static void finish_all(const reducer *r, const float *in, int64_t pitch, double *totals, float *out,
                       int64_t count) {
    vint doubts = {0};
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the caller filled `count` totals */
        out[i] = (float)totals[i];
    FOR_VECTORS(count, doubts |=
                       doubtful(r->fold, vload_lanes(out + i, n)) & (vlane_numbers() < (int32_t)n));
    if (vany(doubts) && pitch == 1)
        SIMD(sum_columns_in_double)(r->fold, &r->reduced, in, count, totals);
    bool is_total =
        r->reduction != REDUCE_MEAN && r->reduction != REDUCE_L2 && r->reduction != REDUCE_LOG_SUM;
    for (int64_t i = 0; i < count && (vany(doubts) || !is_total); i++) {
        bool redo = vany(doubts) && pitch != 1 && doubtful(r->fold, vsplat(out[i]))[0];
        out[i] = finish(r, redo ? SIMD(sum_in_double)(r->fold, &r->reduced, in + i * pitch, 0)
                                : totals[i]);
    }
}

/* Results whose elements lie in spans, and whose first elements lie `pitch` apart. */
static void reduce_rows(const reducer *r, const float *in, int64_t pitch, float *out,
                        int64_t count) {
    const walk *w = &r->reduced;
    double totals[COLUMNS], part[COLUMNS];
    cursor c = cursor_start(w, 0, r->count);
    SIMD(fold_rows)(r->fold, in, count, pitch, c.length, NULL, totals);
    for (cursor_next(w, &c); c.length; cursor_next(w, &c)) {
        SIMD(fold_rows)(r->fold, in + c.offset[0], count, pitch, c.length, NULL, part);
        for (int64_t i = 0; i < count; i++)
            totals[i] = fold_join(r->fold, totals[i], part[i]);
    }
    finish_all(r, in, pitch, totals, out, count);
}

static void clear(fold f, float *totals, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vstore(totals + i, vsplat(fold_identity(f)));
}

/* Results whose elements lie side by side. */
static void reduce_columns(const reducer *r, const float *in, float *out, int64_t count) {
    const walk *w = &r->reduced;
    int64_t pitch = walk_step(w, 0);
    /* Short rows that follow each other are taken as fewer long ones. */
    int64_t together = pitch == count ? min_i64(COLUMNS / count, w->dims[w->rank - 1]) : 1;
    double totals[COLUMNS];
    float piece[COLUMNS];
    for (int64_t row = 0; row < r->count; row += ROW_PIECE * together) {
        clear(r->fold, piece, together * count);
        int64_t end = min_i64(row + ROW_PIECE * together, r->count);
        for (cursor c = cursor_start(w, row, end); c.length; cursor_next(w, &c)) {
            for (int64_t i = 0; i < c.length; i += together)
                SIMD(fold_into)
            (r->fold, piece, in + c.offset[0] + i * pitch, min_i64(together, c.length - i) * count);
        }
        for (int64_t i = 0; !row && i < count; i++)
            totals[i] = piece[i];
        for (int64_t k = !row; k < together; k++) {
            for (int64_t i = 0; i < count; i++)
                totals[i] = fold_join(r->fold, totals[i], piece[k * count + i]);
        }
    }
    finish_all(r, in, 1, totals, out, count);
}

static float with_exponentials(float largest, double sum) {
    return isfinite(largest) ? (float)(largest + log(sum)) : largest;
}

/* Turns the largest of each result's elements into their LogSumExp. */
static void add_exponentials(const reducer *r, const float *in, int64_t pitch, float *out,
                             int64_t count) {
    const walk *w = &r->reduced;
    double sums[COLUMNS] = {0};
    float terms[COLUMNS];
    for (cursor c = cursor_start(w, 0, r->count); c.length; cursor_next(w, &c)) {
        for (int64_t k = 0; k < c.length && pitch == 1; k++) {
            const float *x = in + c.offset[0] + k * walk_step(w, 0);
            FOR_VECTORS(count, vstore(terms + i,
                                      vexp_below(vload_lanes(x + i, n) - vload_lanes(out + i, n))));
            for (int64_t i = 0; i < count; i++)
                sums[i] += terms[i];
        }
        for (int64_t k = 0; k < count && pitch != 1; k++)
            sums[k] += SIMD(sum_exponentials)(in + k * pitch + c.offset[0], c.length, out[k]);
    }
    for (int64_t i = 0; i < count; i++)
        out[i] = with_exponentials(out[i], sums[i]);
}

static void reduce_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const reducer *r = context;
    int64_t pitch = walk_step(&r->kept, 1);
    for (cursor c = cursor_start(&r->kept, begin, end); c.length; cursor_next(&r->kept, &c)) {
        for (int64_t i = 0; i < c.length; i += COLUMNS) {
            const float *in = r->in + c.offset[1] + i * pitch;
            float *out = r->out + c.offset[0] + i;
            int64_t count = min_i64(COLUMNS, c.length - i);
            if (pitch == 1)
                reduce_columns(r, in, out, count);
            else
                reduce_rows(r, in, pitch, out, count);
            if (r->reduction == REDUCE_LOG_SUM_EXP)
                add_exponentials(r, in, pitch, out, count);
        }
    }
}

static tarn_status *run_reduce(step *s) {
    reducer *r = s->state;
    r->in = s->call.in[0].data;
    r->out = s->call.out[0].data;
    int64_t cost = r->reduction == REDUCE_LOG_SUM_EXP ? 6 * r->count : r->count;
    /* Threads that took a few neighbouring columns each would all read all of the input. */
    bool is_narrow = walk_step(&r->kept, 1) == 1 && walk_count(&r->kept) < 2 * LANES;
    parallel_for(walk_count(&r->kept), is_narrow ? 0 : cost, reduce_range, r);
    return NULL;
}

static fold fold_of(reduction kind) {
    switch (kind) {
    case REDUCE_MAX:
    case REDUCE_LOG_SUM_EXP:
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
    if (in->type != TARN_FLOAT32 || tensor_count(in) == 0 || p->reduction == REDUCE_PRODUCT)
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
    {"reduce", prepare_reduce, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {0},
};
