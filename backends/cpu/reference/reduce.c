/* Engine "reduce". */
#include "graph/ops/math/reduce.h"
#include "backends/backend.h"
#include "base/parallel.h"

#include <math.h>

typedef struct reducer {
    const call *call;
    reduction reduction;
    walk kept, reduced;
    int64_t count; /* of the elements that make one result */
} reducer;

static double add_real(reduction kind, double total, double x) {
    switch (kind) {
    case REDUCE_MAX:
        return x > total || isnan(x) ? x : total;
    case REDUCE_MIN:
        return x < total || isnan(x) ? x : total;
    case REDUCE_PRODUCT:
        return total * x;
    case REDUCE_L1:
        return total + fabs(x);
    case REDUCE_L2:
    case REDUCE_SUM_SQUARE:
        return total + x * x;
    case REDUCE_LOG_SUM_EXP:
        return total + exp(x);
    default:
        return total + x;
    }
}

/* Folds the elements from `offset` on, each lowered by `shift`. */
static double fold_reals(const reducer *r, reduction kind, int64_t offset, double shift) {
    const walk *w = &r->reduced;
    double total = kind == REDUCE_MAX   ? -INFINITY
                   : kind == REDUCE_MIN ? INFINITY
                                        : kind == REDUCE_PRODUCT;
    int64_t stride = walk_step(w, 0);
    for (cursor c = cursor_start(w, 0, r->count); c.length; cursor_next(w, &c)) {
        for (int64_t at = 0; at < c.length; at += NUMBER_BLOCK) {
            double x[NUMBER_BLOCK];
            int64_t n = min_i64(NUMBER_BLOCK, c.length - at);
            load_reals(tensor_strip(r->call->in, offset + c.offset[0] + at * stride, stride), x, n);
            for (int64_t i = 0; i < n; i++)
                total = add_real(kind, total, x[i] - shift);
        }
    }
    return total;
}

static double reduce_reals(const reducer *r, int64_t offset) {
    if (r->reduction == REDUCE_LOG_SUM_EXP) {
        double largest = fold_reals(r, REDUCE_MAX, offset, 0);
        return isfinite(largest) ? largest + log(fold_reals(r, r->reduction, offset, largest))
                                 : largest;
    }
    double total = fold_reals(r, r->reduction, offset, 0);
    return r->reduction == REDUCE_MEAN      ? total / (double)r->count
           : r->reduction == REDUCE_L2      ? sqrt(total)
           : r->reduction == REDUCE_LOG_SUM ? log(total)
                                            : total;
}

static uint64_t add_integer(reduction kind, bool is_signed, uint64_t total, uint64_t x) {
    bool less = is_signed ? (int64_t)x < (int64_t)total : x < total;
    switch (kind) {
    case REDUCE_MAX:
        return less ? total : x;
    case REDUCE_MIN:
        return less ? x : total;
    case REDUCE_PRODUCT:
        return total * x;
    case REDUCE_L1:
        return is_signed && (int64_t)x < 0 ? total - x : total + x;
    case REDUCE_SUM_SQUARE:
        return total + x * x;
    default:
        return total + x;
    }
}

static int64_t reduce_integers(const reducer *r, int64_t offset) {
    const walk *w = &r->reduced;
    tarn_dtype type = r->call->in[0].type;
    bool is_signed = dtype_in(type, TYPES_SIGNED);
    uint64_t highest = UINT64_MAX >> (64 - dtype_bits(type) + is_signed);
    uint64_t total = r->reduction == REDUCE_MAX   ? (is_signed ? ~highest : 0)
                     : r->reduction == REDUCE_MIN ? highest
                                                  : r->reduction == REDUCE_PRODUCT;
    int64_t stride = walk_step(w, 0);
    for (cursor c = cursor_start(w, 0, r->count); c.length; cursor_next(w, &c)) {
        for (int64_t at = 0; at < c.length; at += NUMBER_BLOCK) {
            int64_t x[NUMBER_BLOCK], n = min_i64(NUMBER_BLOCK, c.length - at);
            load_integers(tensor_strip(r->call->in, offset + c.offset[0] + at * stride, stride), x,
                          n);
            for (int64_t i = 0; i < n; i++)
                total = add_integer(r->reduction, is_signed, total, (uint64_t)x[i]);
        }
    }
    if (r->reduction != REDUCE_MEAN || r->count == 0)
        return (int64_t)total;
    return is_signed ? (int64_t)total / r->count : (int64_t)(total / (uint64_t)r->count);
}

static void reduce_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const reducer *r = context;
    const tensor *out = r->call->out;
    bool as_reals = dtype_is_float(out->type) || r->reduction == REDUCE_L2 ||
                    r->reduction == REDUCE_LOG_SUM || r->reduction == REDUCE_LOG_SUM_EXP;
    for (cursor c = cursor_start(&r->kept, begin, end); c.length; cursor_next(&r->kept, &c)) {
        for (int64_t i = 0; i < c.length; i++) {
            int64_t from = c.offset[1] + i * walk_step(&r->kept, 1);
            if (as_reals)
                store_real(out->type, out->data, c.offset[0] + i, reduce_reals(r, from));
            else
                store_integer(out->type, out->data, c.offset[0] + i, reduce_integers(r, from));
        }
    }
}

static tarn_status *run_reduce(step *s) {
    const reduce_params *p = s->call.params;
    reducer r = {&s->call, p->reduction};
    reduce_walks(&s->call.in[0], p->axes, &r.kept, &r.reduced);
    r.count = walk_count(&r.reduced);
    parallel_for(walk_count(&r.kept), r.count + 16, reduce_range, &r);
    return NULL;
}

const kernel reference_reduce_kernels[] = {
    {"reduce", .run = run_reduce},
    {0},
};
