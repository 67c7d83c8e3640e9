/* Engine "broadcast". */
#include "graph/ops/math/broadcast.h"
#include "backends/backend.h"
#include "base/parallel.h"
#include "base/walk.h"
#include "graph/ops/math/integers.h"

#include <math.h>
#include <string.h>

static double real_binary(binary_function f, double x, double y) {
    switch (f) {
#define REAL_CASE(name, real, integer)                                                             \
    case BINARY_##name:                                                                            \
        return (real);
        BINARY_FUNCTIONS(REAL_CASE)
    }
    return x;
}

typedef struct fold {
    const call *call;
    const walk *walks; /* for each input: the output, and that input */
    atomic_bool divided_by_zero;
} fold;

typedef union block {
    double reals[NUMBER_BLOCK];
    int64_t integers[NUMBER_BLOCK];
} block;

/* The elements of an input that meet the output's [begin, begin + count). */
static void load_operand(const fold *f, int input, int64_t begin, int64_t count, bool as_reals,
                         block *to) {
    const walk *w = &f->walks[input];
    for (cursor c = cursor_start(w, begin, begin + count); c.length; cursor_next(w, &c)) {
        strip from = tensor_strip(&f->call->in[input], c.offset[1], walk_step(w, 1));
        if (as_reals)
            load_reals(from, to->reals + (c.offset[0] - begin), c.length);
        else
            load_integers(from, to->integers + (c.offset[0] - begin), c.length);
    }
}

static void fold_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    fold *f = context;
    const call *c = f->call;
    const broadcast_params *p = c->params;
    tarn_dtype first = c->in[0].type, last = c->in[c->inputs - 1].type;
    bool as_reals = dtype_is_float(first) || dtype_is_float(last);
    integer_state state = {dtype_in(first, TYPES_UNSIGNED), dtype_in(last, TYPES_UNSIGNED)};
    block x = {0}, y = {0};
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK) {
        int64_t n = min_i64(NUMBER_BLOCK, end - at);
        load_operand(f, 0, at, n, as_reals, &x);
        for (int k = 1; k < c->inputs; k++) {
            load_operand(f, k, at, n, as_reals, &y);
            for (int64_t i = 0; i < n && as_reals; i++)
                x.reals[i] = real_binary(p->function, x.reals[i], y.reals[i]);
            for (int64_t i = 0; i < n && !as_reals; i++)
                x.integers[i] = integer_binary(p->function, &state, x.integers[i], y.integers[i]);
        }
        for (int64_t i = 0; i < n && p->mean; i++)
            x.reals[i] /= c->inputs;
        if (as_reals)
            store_reals(tensor_strip(&c->out[0], at, 1), x.reals, n);
        else
            store_integers(tensor_strip(&c->out[0], at, 1), x.integers, n);
    }
    if (state.divided_by_zero)
        atomic_store(&f->divided_by_zero, true);
}

static tarn_status *run_fold(step *s) {
    fold f = {&s->call, s->state};
    parallel_for(tensor_count(&s->call.out[0]), 4 * (int64_t)s->call.inputs, fold_range, &f);
    if (atomic_load(&f.divided_by_zero))
        return fail(TARN_INVALID_ARGUMENT, "integer division by zero");
    return NULL;
}

static tarn_status *run_equal_strings(step *s) {
    const walk *w = s->state;
    const tarn_string *xs = s->call.in[0].data, *ys = s->call.in[1].data;
    uint8_t *out = s->call.out[0].data;
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        for (int64_t i = 0; i < c.length; i++) {
            tarn_string x = xs[c.offset[1] + i * walk_step(w, 1)];
            tarn_string y = ys[c.offset[2] + i * walk_step(w, 2)];
            out[c.offset[0] + i] = x.size == y.size && (!x.size || !memcmp(x.data, y.data, x.size));
        }
    }
    return NULL;
}

static tarn_status *prepare_broadcast(prepare_context *context, step *s) {
    const call *c = &s->call;
    const broadcast_params *p = c->params;
    walk *walks;
    NEW(context->memory, walks, (size_t)c->inputs);
    s->state = walks;
    tensor operands[2] = {c->in[0]};
    for (int k = 0; k < c->inputs; k++) {
        operands[1] = c->in[k];
        for (int i = 0; k == 1 && i < p->trailing_ones; i++)
            operands[1].shape.dims[operands[1].shape.rank++] = 1;
        walks[k] = walk_broadcast(&c->out[0], &operands[1], 1);
    }
    s->run = run_fold;
    if (c->in[0].type == TARN_STRING) {
        walks[0] = walk_broadcast(&c->out[0], operands, 2);
        s->run = run_equal_strings;
    }
    return NULL;
}

const kernel reference_broadcast_kernels[] = {
    {"broadcast", prepare_broadcast},
    {0},
};
