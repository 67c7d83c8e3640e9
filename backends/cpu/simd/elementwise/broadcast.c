/* Engine "broadcast" on float32. */
#include "graph/ops/math/broadcast.h"
#include "backends/backend.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "base/walk.h"

/* One pass over the output. */
typedef struct pass {
    walk walk;
    parallel_body *range;
    const float *x, *y;
    float *out;
} pass;

/* X(name, value in terms of the vectors x and y). Pow is only asked for cubes. */
/* clang-format off */
#define VECTOR_FUNCTIONS(X)                                                                        \
    X(Add, x + y)                                                                                  \
    X(Sub, x - y)                                                                                  \
    X(Mul, x * y)                                                                                  \
    X(Div, x / y)                                                                                  \
    X(Pow, x * x * y)                                                                              \
    X(Max, vselect(x != x, x, vmax(x, y)))                                                         \
    X(Min, vselect(x != x, x, vmin(x, y)))                                                         \
    X(PRelu, vselect(x < 0, x * y, x))
/* clang-format on */

INLINE void combine_range(const pass *p, int64_t begin, int64_t end,
                          vfloat (*function)(vfloat x, vfloat y)) {
    const walk *w = &p->walk;
    int64_t x_step = walk_step(w, 1), y_step = walk_step(w, 2);
    for (cursor c = cursor_start(w, begin, end); c.length; cursor_next(w, &c)) {
        vfloat room[2];
        operand x = operand_from(p->x + c.offset[1], x_step, &room[0]);
        operand y = operand_from(p->y + c.offset[2], y_step, &room[1]);
        float *out = p->out + c.offset[0];
        FOR_VECTORS(
            c.length,
            vstore_lanes(out + i, function(operand_load(x, i, n), operand_load(y, i, n)), n));
    }
}

#define DEFINE(name, value)                                                                        \
    static inline vfloat vector_##name(vfloat x, vfloat y) {                                       \
        return value;                                                                              \
    }                                                                                              \
    static void range_##name(void *context, int64_t begin, int64_t end, int thread) {              \
        (void)thread;                                                                              \
        combine_range(context, begin, end, vector_##name);                                         \
    }
VECTOR_FUNCTIONS(DEFINE)

static parallel_body *range_for(binary_function f) {
#define ENTRY(name, value) [BINARY_##name] = range_##name,
    static parallel_body *const ranges[] = {VECTOR_FUNCTIONS(ENTRY)};
    return f < COUNT_OF(ranges) ? ranges[f] : NULL;
}

/* Pass k combines the result so far with input k + 1. A power multiplies the base by itself. */
static void operands_of(const call *c, int k, const tensor **x, const tensor **y) {
    bool power = ((const broadcast_params *)c->params)->function == BINARY_Pow;
    *x = k ? &c->out[0] : &c->in[0];
    *y = &c->in[power ? 0 : k + 1];
}

static tarn_status *run_broadcast(step *s) {
    for (int k = 0; k < s->call.inputs - 1; k++) {
        pass *p = (pass *)s->state + k;
        const tensor *x, *y;
        operands_of(&s->call, k, &x, &y);
        p->x = x->data;
        p->y = y->data;
        p->out = s->call.out[0].data;
        parallel_for(tensor_count(s->call.out), 1, p->range, p);
    }
    return NULL;
}

/* False if in this layout some input would be read with a stride. */
static bool plan_passes(step *s, layout l, parallel_body *range) {
    step_use_layout(s, l);
    for (int k = 0; k < s->call.inputs - 1; k++) {
        pass *p = (pass *)s->state + k;
        const tensor *x, *y;
        operands_of(&s->call, k, &x, &y);
        *p = (pass){walk_broadcast(s->call.out, (tensor[]){*x, *y}, 2), range};
        if (walk_step(&p->walk, 1) > 1 || walk_step(&p->walk, 2) > 1)
            return false;
    }
    return true;
}

static parallel_body *choose_range(const call *c) {
    const broadcast_params *p = c->params;
    if (c->out[0].type != TARN_FLOAT32 || c->inputs < 2 || p->mean || p->trailing_ones)
        return NULL;
    if (p->function != BINARY_Pow)
        return range_for(p->function);
    if (c->in[1].constancy == VARIABLE || tensor_count(&c->in[1]) != 1)
        return NULL;
    double exponent = tensor_real(&c->in[1], 0);
    return exponent == 2 ? range_Mul : exponent == 3 ? range_Pow : NULL;
}

static tarn_status *prepare_broadcast(prepare_context *context, step *s) {
    const call *c = &s->call;
    parallel_body *range = choose_range(c);
    if (!range)
        return declined();
    pass *passes;
    NEW(context->memory, passes, (size_t)c->inputs - 1);
    s->state = passes;
    bool channels_last = false;
    for (int k = 0; k < c->inputs; k++)
        channels_last |= c->in[k].layout == LAYOUT_CHANNELS_LAST &&
                         shape_equal(&c->in[k].shape, &c->out[0].shape);
    if (!channels_last || !plan_passes(s, LAYOUT_CHANNELS_LAST, range))
        plan_passes(s, LAYOUT_PLAIN, range);
    /* With more inputs, a later pass might read what the first overwrote. */
    s->in_place_inputs = c->inputs == 2 ? INPUT(0) | INPUT(1) : 0;
    s->run = run_broadcast;
    return NULL;
}

const kernel SIMD(broadcast_kernels)[] = {
    {"broadcast", prepare_broadcast, KERNEL_PICKS_LAYOUTS},
    {0},
};
