/* Engine "unary" on float32, and Clip with bounds that are not constant. */
#include "backends/backend.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "base/parallel.h"

INLINE vfloat gelu(vfloat x) {
    vfloat tail = 0.5f * verfc_abs(x * (float)M_SQRT1_2);
    return x * vselect(x < 0, tail, 1 - tail);
}

/* tanh(log(1 + e)) is e (e + 2) / (e (e + 2) + 2). */
INLINE vfloat mish(vfloat x) {
    vfloat e = vexp(vmin(vsplat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

INLINE vfloat round_down(vfloat x) {
    vfloat nearest = vround(x);
    return vselect(nearest > x, nearest - 1, nearest);
}

INLINE vfloat elu(vfloat x, vfloat exponent, float alpha) {
    return vselect(x < 0, alpha * vexpm1_negative(exponent), x);
}

/* X(name, cost beside a copy, value in terms of the vector x and the attributes a and b) */
/* clang-format off */
#define VECTOR_FUNCTIONS(X)                                                                        \
    X(None, 1, x)                                                                                  \
    X(Clip, 1, vclamp(x, a, b))                                                                    \
    X(Relu, 1, vmax(vsplat(0), x))                                                                 \
    X(LeakyRelu, 1, vselect(x < 0, a * x, x))                                                      \
    X(ThresholdedRelu, 1, vselect(x > a, x, vsplat(0)))                                            \
    X(HardSigmoid, 1, vclamp(a * x + b, 0, 1))                                                     \
    X(HardSwish, 1, x * (vclamp(x + 3, 0, 6) * (1 / 6.f)))                                         \
    X(Abs, 1, vabs(x))                                                                             \
    X(Neg, 1, -x)                                                                                  \
    X(Round, 1, vround(x))                                                                         \
    X(Floor, 1, round_down(x))                                                                     \
    X(Ceil, 1, -round_down(-x))                                                                    \
    X(Reciprocal, 2, 1 / x)                                                                        \
    X(Sqrt, 2, vsqrt(x))                                                                           \
    X(Softsign, 2, x / (1 + vabs(x)))                                                              \
    X(Exp, 4, vexp(x))                                                                             \
    X(Log, 4, vlog(x))                                                                             \
    X(Sigmoid, 4, vsigmoid(x))                                                                     \
    X(Swish, 4, vgated(x, a * x))                                                                  \
    X(Tanh, 4, vtanh(x))                                                                           \
    X(Elu, 4, elu(x, x, a))                                                                        \
    X(Selu, 4, b * elu(x, x, a))                                                                   \
    X(Celu, 4, elu(x, x / a, a))                                                                   \
    X(Mish, 4, mish(x))                                                                            \
    X(GeluTanh, 4, vgated(x, (float)(M_2_SQRTPI * M_SQRT2) * (x + 0.044715f * x * x * x)))         \
    X(Softplus, 8, vmax(vsplat(0), x) + vlog1p_small(vexp(-vabs(x))))                              \
    X(Sin, 4, vsine(x, false))                                                                     \
    X(Cos, 4, vsine(x, true))                                                                      \
    X(Erf, 8, verf(x))                                                                             \
    X(Gelu, 8, gelu(x))
/* clang-format on */

/* Fails to compile if an activation that is fused is not among them. */
#define DECLARE(name, ...) VECTOR_##name,
#define USE(name) VECTOR_##name +
enum { VECTOR_FUNCTIONS(DECLARE) FUSED_HAVE_VECTOR_FORMS = FUSED_ACTIVATIONS(USE) 0 };

/* 0 for a function that has no vector form. */
static int cost_of(const unary *u) {
#define COST(name, cost, value) [UNARY_##name] = (cost),
    static const uint8_t costs[] = {VECTOR_FUNCTIONS(COST)};
    return u->function < COUNT_OF(costs) ? costs[u->function] : 0;
}

bool SIMD(has_unary_span)(const unary *u) {
    return cost_of(u) && (u->function != UNARY_Celu || u->a > 0);
}

__attribute__((noinline)) static void whole_vectors(const unary *u, const float *from, float *to,
                                                    int64_t count) {
    float a = u->a, b = u->b;
    switch (u->function) {
#define LOOP(name, cost, value)                                                                    \
    case UNARY_##name:                                                                             \
        for (int64_t i = 0; i < count; i += LANES) {                                               \
            vfloat x = vload(from + i);                                                            \
            vstore(to + i, value);                                                                 \
        }                                                                                          \
        break;
        VECTOR_FUNCTIONS(LOOP)
    default:
        break;
    }
}

void SIMD(unary_span)(const unary *u, const float *x, float *y, int64_t count) {
    int64_t rest = count % LANES, whole = count - rest;
    whole_vectors(u, x, y, whole);
    if (rest) {
        float last[LANES];
        vstore(last, vload_part(x + whole, rest));
        whole_vectors(u, last, last, LANES);
        vstore_part(y + whole, vload(last), rest);
    }
}

typedef struct unary_job {
    unary function;
    const float *x;
    float *y;
} unary_job;

static void unary_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const unary_job *job = context;
    SIMD(unary_span)(&job->function, job->x + begin, job->y + begin, end - begin);
}

void SIMD(unary_parallel)(const unary *u, const float *x, float *y, int64_t count) {
    parallel_for(count, cost_of(u), unary_range, &(unary_job){*u, x, y});
}

static tarn_status *apply(const call *c, unary function) {
    SIMD(unary_parallel)(&function, c->in[0].data, c->out[0].data, tensor_count(c->out));
    return NULL;
}

static tarn_status *run_unary(step *s) {
    return apply(&s->call, *(const unary *)s->call.params);
}

static float bound_or(const tensor *bound, float fallback) {
    return tensor_present(bound) ? (float)tensor_real(bound, 0) : fallback;
}

static tarn_status *run_clip(step *s) {
    const tensor *in = s->call.in;
    return apply(&s->call,
                 (unary){UNARY_Clip, bound_or(&in[1], -INFINITY), bound_or(&in[2], INFINITY)});
}

static tarn_status *accept(step *s, tarn_status *(*run)(step *s)) {
    if (s->call.in[0].type != TARN_FLOAT32)
        return declined();
    s->call.out[0].layout = s->call.in[0].layout;
    s->in_place_inputs = INPUT(0);
    s->run = run;
    return NULL;
}

static tarn_status *prepare_unary(prepare_context *context, step *s) {
    (void)context;
    return SIMD(has_unary_span)(s->call.params) ? accept(s, run_unary) : declined();
}

static tarn_status *prepare_clip(prepare_context *context, step *s) {
    (void)context;
    return accept(s, run_clip);
}

const kernel SIMD(unary_kernels)[] = {
    {"unary", prepare_unary, KERNEL_PICKS_LAYOUTS},
    {"Clip", prepare_clip, KERNEL_PICKS_LAYOUTS},
    {0},
};
