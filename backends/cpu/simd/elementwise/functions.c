/* The functions of one float32 that have a vector form. */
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
    vfloat e = vexp_below(vmin(vsplat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

INLINE vfloat round_down(vfloat x) {
    vfloat nearest = vround(x);
    return vselect(nearest > x, nearest - 1, nearest);
}

INLINE vfloat elu(vfloat x, vfloat exponent, float alpha) {
    return vselect(x < 0, alpha * vexpm1_negative(exponent), x);
}

/* sinh or cosh. exp(|x|) overflows before they do, so a large one comes from its square root. */
INLINE vfloat hyperbolic(vfloat x, bool cosine) {
    vint large = vabs(x) > 64;
    vfloat e = vexpm1(vselect(large, 0.5f * vabs(x), vabs(x))), ratio = e / (e + 1);
    vfloat y = vselect(large, 0.5f * e * e, 0.5f * (cosine ? 2 + e * ratio : e + ratio));
    return cosine ? y : vcopysign(y, x);
}

/* Where the square of x could overflow, both of these are log(2x). */
INLINE vfloat log1p_unless_large(vfloat x, vfloat argument) {
    vint large = x > 0x1p16f;
    return vlog1p(vselect(large, x - 1, argument)) +
           vselect(large, vsplat((float)M_LN2), vsplat(0));
}

INLINE vfloat inverse_sinh(vfloat x) {
    vfloat size = vabs(x), square = vsquare_or_zero(x);
    return vcopysign(log1p_unless_large(size, size + square / (1 + vsqrt(1 + square))), x);
}

INLINE vfloat inverse_cosh(vfloat x) {
    vfloat excess = vselect(x < 1, vsplat(NAN), x - 1);
    return log1p_unless_large(x, excess + vsqrt(excess * (x + 1)));
}

INLINE vfloat inverse_cos(vfloat x) {
    /* A minimax fit of acos(x) / sqrt(1 - x), for x from 0 to 1. */
    static const float fit[] = {-0.00125346079f, 0.00663863119f, -0.0170451196f, 0.0308627637f,
                                -0.050164193f,   0.0889773131f,  -0.214598697f,  1.5707963f};
    vfloat y = vsqrt(1 - vabs(x)) * vpolynomial(vabs(x), fit, 8);
    return vselect(x < 0, (float)M_PI - y, y);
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
    X(Sign, 1, vselect(x > 0, vsplat(1), vselect(x < 0, vsplat(-1), x)))                           \
    X(Shrink, 1, vselect(x < -b, x + a, vselect(x > b, x - a, vsplat(0))))                         \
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
    X(Softplus, 8, vmax(vsplat(0), x) + vlog1p_small(vexp_below(-vabs(x))))                              \
    X(Sin, 4, vsine(x, false))                                                                     \
    X(Cos, 4, vsine(x, true))                                                                      \
    X(Acos, 4, inverse_cos(x))                                                                     \
    X(Expm1, 4, vexpm1(x))                                                                         \
    X(Log1p, 8, vlog1p(x))                                                                         \
    X(Sinh, 8, hyperbolic(x, false))                                                               \
    X(Cosh, 8, hyperbolic(x, true))                                                                \
    X(Asinh, 8, inverse_sinh(x))                                                                   \
    X(Acosh, 8, inverse_cosh(x))                                                                   \
    X(Atanh, 8, vcopysign(0.5f * vlog1p(2 * vabs(x) / (1 - vabs(x))), x))                          \
    X(Erf, 8, verf(x))                                                                             \
    X(Gelu, 8, gelu(x))
/* clang-format on */

/* Fails to compile if an activation that is fused is not among them. */
#define DECLARE(name, ...) VECTOR_##name,
#define USE(name) VECTOR_##name +
enum { VECTOR_FUNCTIONS(DECLARE) FUSED_HAVE_VECTOR_FORMS = FUSED_ACTIVATIONS(USE) 0 };

int SIMD(unary_cost)(const unary *u) {
#define COST(name, cost, value) [UNARY_##name] = (cost),
    static const uint8_t costs[] = {VECTOR_FUNCTIONS(COST)};
    return u->function < COUNT_OF(costs) ? costs[u->function] : 0;
}

bool SIMD(has_unary_span)(const unary *u) {
    return SIMD(unary_cost)(u) && (u->function != UNARY_Celu || u->a > 0);
}

/* Several vectors at a time, so that the steps of one fill the waits of the others. */
enum { MOST_AT_ONCE = 4 };
#define AT_ONCE(function) ((function) == UNARY_Tanh ? MOST_AT_ONCE : 2)

__attribute__((noinline)) static void whole_groups(const unary *u, const float *from, float *to,
                                                   int64_t count) {
    float a = u->a, b = u->b;
    switch (u->function) {
#define LOOP(name, cost, value)                                                                    \
    case UNARY_##name:                                                                             \
        for (int64_t i = 0; i < count; i += AT_ONCE(UNARY_##name) * LANES) {                       \
            vfloat y[MOST_AT_ONCE];                                                                \
            UNROLLED for (int v = 0; v < AT_ONCE(UNARY_##name); v++) {                             \
                vfloat x = vload(from + i + v * LANES);                                            \
                y[v] = value;                                                                      \
            }                                                                                      \
            UNROLLED for (int v = 0; v < AT_ONCE(UNARY_##name); v++)                               \
                vstore(to + i + v * LANES, y[v]);                                                  \
        }                                                                                          \
        break;
        VECTOR_FUNCTIONS(LOOP)
    default:
        break;
    }
}

void SIMD(unary_span)(const unary *u, const float *x, float *y, int64_t count) {
    int64_t rest = count & (AT_ONCE(u->function) * LANES - 1), whole = count - rest;
    whole_groups(u, x, y, whole);
    if (rest) {
        float last[MOST_AT_ONCE * LANES];
        UNROLLED for (int v = 0; v < MOST_AT_ONCE; v++) vstore(last + v * LANES, vsplat(0));
        FOR_VECTORS(rest, vstore(last + i, vload_lanes(x + whole + i, n)));
        whole_groups(u, last, last, rest);
        FOR_VECTORS(rest, vstore_lanes(y + whole + i, vload(last + i), n));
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
    parallel_for(count, SIMD(unary_cost)(u), unary_range, &(unary_job){*u, x, y});
}
