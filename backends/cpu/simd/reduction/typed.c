/* Engine "reduce" for any type, on the loops of the element-wise engines. It also takes float32
 * products, which are formed in float64. */
#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/support/copy.h"
#include "base/parallel.h"
#include "graph/ops/math/reduce.h"

#include <math.h>

/* Results that are formed side by side, and the length from which a row is folded by itself. */
enum { WIDTH = 256, LEAST_LONG_ROW = 128 };

typedef struct reducer {
    const call *call;
    reduction reduction;
    tarn_dtype work_type;
    conversion widening;
    element_loop *before, *join, *whole_row; /* only `join` is sure to be there */
    walk kept, reduced;
    int64_t count; /* of the elements that make one result */
} reducer;

typedef union block {
    _Alignas(VECTOR_BYTES) char bytes[WIDTH * sizeof(double)];
    double reals[WIDTH];
    uint64_t integers[WIDTH];
} block;

/* The usual folds of a row, in registers: X(reduction, type, C type, OpenMP's name, step). */
#define ROW_FOLDS(X)                                                                               \
    X(SUM, FLOAT64, double, +, total + x)                                                          \
    X(MAX, FLOAT64, double, max, x > total ? x : total)                                            \
    X(MIN, FLOAT64, double, min, x < total ? x : total)                                            \
    X(SUM, INT32, uint32_t, +, total + x)                                                          \
    X(MAX, INT32, int32_t, max, x > total ? x : total)                                             \
    X(MIN, INT32, int32_t, min, x < total ? x : total) X(SUM, INT64, uint64_t, +, total + x)

#define DEFINE_ROW_FOLD(kind, type, T, operator, step)                                             \
    static void fold_##kind##_##type(operands *o, int64_t count) {                                 \
        const T *xs = o->x;                                                                        \
        T total = REDUCE_##kind == REDUCE_SUM ? 0 : xs[0];                                         \
        int64_t nans = 0;                                                                          \
        PRAGMA(omp simd reduction(operator: total) reduction(| : nans))                            \
        for (int64_t i = 0; i < count; i++) {                                                      \
            T x = xs[i];                                                                           \
            total = step;                                                                          \
            nans |= REDUCE_##kind != REDUCE_SUM && isnan((double)x) ? -1 : 0;                      \
        }                                                                                          \
        *(T *)o->out = total;                                                                      \
        if (nans)                                                                                  \
            store_real(TARN_##type, o->out, 0, NAN);                                               \
    }
ROW_FOLDS(DEFINE_ROW_FOLD)

static element_loop *row_fold(reduction kind, tarn_dtype type) {
#define ROW(kind, type, ...) {REDUCE_##kind, TYPE(type), fold_##kind##_##type},
    static const loop_row rows[] = {ROW_FOLDS(ROW){0}};
    return find_loop(rows, kind == REDUCE_MEAN && type != TARN_INT32 ? REDUCE_SUM : (int)kind,
                     type);
}

/* Folds `count` elements, `step` apart, each into its own total, or starts the totals with them. */
static void take(const reducer *r, int64_t offset, int64_t step, int64_t count, bool starts,
                 block *totals) {
    const tensor *in = r->call->in;
    size_t size = tarn_dtype_size(in->type);
    block gathered, own;
    operands o = {own.bytes, tensor_at(in, offset)};
    if (step != 1) {
        gather_elements(gathered.bytes, o.x, size, step, count);
        o.x = gathered.bytes;
    }
    if (in->type != r->work_type) {
        SIMD(run_conversion)(&r->widening, o.x, own.bytes, count);
        o.x = own.bytes;
    }
    if (r->before) {
        o.y = o.x;
        r->before(&o, count);
        o.x = own.bytes;
    }
    o.y = o.out = totals->bytes;
    if (starts)
        memcpy(totals->bytes, o.x, (size_t)count * tarn_dtype_size(r->work_type));
    else
        r->join(&o, count);
}

/* Folds groups of `width` totals into the first group. */
static void collapse(const reducer *r, block *totals, int64_t groups, int64_t width) {
    int64_t bytes = width * (int64_t)tarn_dtype_size(r->work_type);
    for (; groups > 1; groups -= groups / 2) {
        char *upper = totals->bytes + (groups - groups / 2) * bytes;
        r->join(&(operands){totals->bytes, totals->bytes, upper}, groups / 2 * width);
    }
}

static void finish(const reducer *r, block *totals, int64_t offset, int64_t count) {
    /* NOLINTBEGIN(clang-analyzer-core.*): the caller filled `count` totals */
    for (int64_t i = 0; i < count && r->reduction == REDUCE_MEAN; i++) {
        if (r->work_type == TARN_FLOAT64)
            totals->reals[i] /= (double)r->count;
        else if (r->work_type == TARN_INT64)
            totals->integers[i] = (uint64_t)((int64_t)totals->integers[i] / r->count);
        else
            totals->integers[i] /= (uint64_t)r->count;
    }
    /* NOLINTEND(clang-analyzer-core.*) */
    if (r->reduction == REDUCE_L2 || r->reduction == REDUCE_LOG_SUM) {
        const unary last = {r->reduction == REDUCE_L2 ? UNARY_Sqrt : UNARY_Log};
        SIMD(unary_loop)
        (&last, TARN_FLOAT64)(&(operands){totals, totals, .function = &last}, count);
    }
    const tensor *y = r->call->out;
    SIMD(convert)(r->work_type, totals, y->type, tensor_at(y, offset), count);
}

/* `count` results whose first elements lie `step` apart. */
static void fold_columns(const reducer *r, int64_t offset, int64_t step, int64_t count,
                         block *totals) {
    const walk *w = &r->reduced;
    int64_t pitch = walk_step(w, 0), length = w->dims[w->rank - 1];
    /* Short rows that follow each other are taken as fewer long ones. */
    bool adjoin = count == 1 ? pitch == 1 : step == 1 && pitch == count;
    int64_t together = adjoin ? min_i64(WIDTH / count, length) : 1;
    bool starts = true;
    for (cursor c = cursor_start(w, 0, r->count); c.length; cursor_next(w, &c)) {
        for (int64_t i = 0; i < c.length; i += together, starts = false)
            take(r, offset + c.offset[0] + i * pitch, adjoin ? 1 : step,
                 min_i64(together, c.length - i) * count, starts, totals);
    }
    collapse(r, totals, together, count);
}

static void reduce_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const reducer *r = context;
    int64_t step = walk_step(&r->kept, 1);
    size_t size = tarn_dtype_size(r->work_type);
    bool long_rows =
        walk_step(&r->reduced, 0) == 1 && r->reduced.dims[r->reduced.rank - 1] >= LEAST_LONG_ROW;
    for (cursor c = cursor_start(&r->kept, begin, end); c.length; cursor_next(&r->kept, &c)) {
        for (int64_t at = 0; at < c.length; at += WIDTH) {
            int64_t count = min_i64(WIDTH, c.length - at), offset = c.offset[1] + at * step;
            block totals, row;
            for (int64_t i = 0; i < count && r->whole_row; i++)
                r->whole_row(&(operands){totals.bytes + (size_t)i * size,
                                         tensor_at(r->call->in, offset + i * step)},
                             r->count);
            if (!long_rows && !r->whole_row)
                fold_columns(r, offset, step, count, &totals);
            for (int64_t i = 0; i < count && long_rows && !r->whole_row; i++) {
                fold_columns(r, offset + i * step, 1, 1, &row);
                copy_bytes(totals.bytes + (size_t)i * size, row.bytes, size);
            }
            finish(r, &totals, c.offset[0] + at, count);
        }
    }
}

static tarn_status *run_reduce(step *s) {
    reducer *r = s->state;
    r->call = &s->call;
    parallel_for(walk_count(&r->kept), 2 * r->count, reduce_range, r);
    return NULL;
}

static tarn_dtype work_type(reduction kind, tarn_dtype type) {
    if (kind == REDUCE_MAX || kind == REDUCE_MIN)
        return type == TARN_BOOL ? TARN_UINT8 : type;
    if (dtype_is_float(type) || kind == REDUCE_L2 || kind == REDUCE_LOG_SUM)
        return TARN_FLOAT64;
    return kind != REDUCE_MEAN ? type : dtype_in(type, TYPES_SIGNED) ? TARN_INT64 : TARN_UINT64;
}

static tarn_status *prepare_reduce(prepare_context *context, step *s) {
    const reduce_params *p = s->call.params;
    const tensor *in = &s->call.in[0];
    reduction kind = p->reduction;
    if (!tensor_count(in) || dtype_in(in->type, TYPES_HALF) || kind == REDUCE_LOG_SUM_EXP)
        return declined();
    reducer *r;
    NEW(context->memory, r, 1);
    *r = (reducer){.reduction = kind, work_type(kind, in->type)};
    r->join = SIMD(binary_loop)(kind == REDUCE_MAX       ? BINARY_Max
                                : kind == REDUCE_MIN     ? BINARY_Min
                                : kind == REDUCE_PRODUCT ? BINARY_Mul
                                                         : BINARY_Add,
                                r->work_type);
    if (kind == REDUCE_L1)
        r->before = SIMD(unary_loop)(&(unary){UNARY_Abs}, r->work_type);
    if (kind == REDUCE_L2 || kind == REDUCE_SUM_SQUARE)
        r->before = SIMD(binary_loop)(BINARY_Mul, r->work_type);
    reduce_walks(in, p->axes, &r->kept, &r->reduced);
    r->count = walk_count(&r->reduced);
    r->widening = SIMD(plan_conversion)(in->type, r->work_type);
    if (r->reduced.rank == 1 && walk_step(&r->reduced, 0) == 1 && r->count >= 2 * LANES)
        r->whole_row = row_fold(kind, in->type);
    s->detail = "reduce:typed";
    s->state = r;
    s->run = run_reduce;
    return NULL;
}

const kernel SIMD(typed_reduce_kernels)[] = {{"reduce", prepare_reduce}, {0}};
