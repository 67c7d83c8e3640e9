/* Engine "unary". */
#include "backends/cpu/reference/unary.h"

#include "backends/backend.h"
#include "base/parallel.h"

#include <math.h>

double reference_unary(const unary *u, double x) {
    double a = u->a, b = u->b;
    switch (u->function) {
#define EXTRA(name, value)                                                                         \
    case UNARY_##name:                                                                             \
        return (value);
#define OPERATOR(name, since, types, a_name, a, b_name, b, value) EXTRA(name, value)
        UNARY_EXTRAS(EXTRA)
        UNARY_OPS(OPERATOR)
    }
    return x;
}

/* A double holds only 53 bits, so whatever has a whole result is computed on integers. */
static int64_t integer_unary(const unary *u, int64_t x, bool is_unsigned) {
    uint64_t bits = (uint64_t)x;
    double real = is_unsigned ? (double)bits : (double)x;
    switch (u->function) {
    case UNARY_None:
        return x;
    case UNARY_Relu:
        return real < 0 ? 0 : x;
    case UNARY_Abs:
        return real < 0 ? (int64_t)-bits : x;
    case UNARY_Neg:
        return (int64_t)-bits;
    case UNARY_BitwiseNot:
        return ~x;
    case UNARY_Shrink:
        if (u->a == truncf(u->a) && fabsf(u->a) < 0x1p62f) {
            uint64_t bias = (uint64_t)(int64_t)u->a;
            return (int64_t)(real < -u->b ? bits + bias : real > u->b ? bits - bias : 0);
        }
        break;
    default:
        break;
    }
    int64_t result;
    store_real(is_unsigned ? TARN_UINT64 : TARN_INT64, &result, 0, reference_unary(u, real));
    return result;
}

static void unary_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    tarn_dtype type = c->in[0].type;
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK) {
        int64_t n = min_i64(NUMBER_BLOCK, end - at);
        strip from = tensor_strip(&c->in[0], at, 1), to = tensor_strip(&c->out[0], at, 1);
        if (dtype_is_float(type)) {
            double x[NUMBER_BLOCK];
            load_reals(from, x, n);
            for (int64_t i = 0; i < n; i++)
                x[i] = reference_unary(c->params, x[i]);
            store_reals(to, x, n);
        } else {
            int64_t x[NUMBER_BLOCK];
            load_integers(from, x, n);
            for (int64_t i = 0; i < n; i++)
                x[i] = integer_unary(c->params, x[i], dtype_in(type, TYPES_UNSIGNED));
            store_integers(to, x, n);
        }
    }
}

static tarn_status *run_unary(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 8, unary_range, &s->call);
    return NULL;
}

const kernel reference_unary_kernels[] = {
    {"unary", .run = run_unary},
    {0},
};
