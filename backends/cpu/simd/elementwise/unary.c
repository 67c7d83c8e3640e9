/* Loops for the functions of one element, beside the float32 ones of functions.c. */
#include "backends/cpu/reference/unary.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"

#include <math.h>

/* To the nearest whole number, with ties to even. */
INLINE double whole(double x) {
    return fabs(x) < 0x1p52 ? copysign(fabs(x) + 0x1p52 - 0x1p52, x) : x;
}

INLINE double round_down(double x) {
    return whole(x) > x ? whole(x) - 1 : whole(x);
}

/* X(function, a name for the type, its C type, the result's, the types that it serves, value) */
/* clang-format off */
#define SIGNED(X, f, value)                                                                        \
    X(f, i8, int8_t, uint8_t, TYPE(INT8), value) X(f, i16, int16_t, uint16_t, TYPE(INT16), value)  \
    X(f, i32, int32_t, uint32_t, TYPE(INT32), value)                                               \
    X(f, i64, int64_t, uint64_t, TYPE(INT64), value)
#define BITS(X, f, value)                                                                          \
    X(f, u8, uint8_t, uint8_t, TYPES_BYTE, value)                                                  \
    X(f, u16, uint16_t, uint16_t, TYPE(INT16) | TYPE(UINT16), value)                               \
    X(f, u32, uint32_t, uint32_t, TYPE(INT32) | TYPE(UINT32), value)                               \
    X(f, u64, uint64_t, uint64_t, TYPE(INT64) | TYPE(UINT64), value)
#define DOUBLE(X, f, value) X(f, f64, double, double, TYPE(FLOAT64), value)
#define TEST(X, f, value)                                                                          \
    X(f, f32, float, uint8_t, TYPE(FLOAT32), value) X(f, f64, double, uint8_t, TYPE(FLOAT64), value)

#define FUNCTIONS(X)                                                                               \
    X(Not, bool, uint8_t, uint8_t, TYPE(BOOL), x == 0)                                             \
    BITS(X, BitwiseNot, ~x)                                                                        \
    BITS(X, Neg, -x) DOUBLE(X, Neg, -x)                                                            \
    SIGNED(X, Abs, x < 0 ? -(uint64_t)x : (uint64_t)x) DOUBLE(X, Abs, fabs(x))                     \
    SIGNED(X, Relu, x < 0 ? 0 : x) DOUBLE(X, Relu, x < 0 ? 0 : x)                                  \
    SIGNED(X, Sign, x > 0 ? 1 : x < 0 ? -1 : 0) BITS(X, Sign, x != 0)                              \
    DOUBLE(X, Sign, x > 0 ? 1 : x < 0 ? -1 : x)                                                    \
    DOUBLE(X, Round, whole(x)) DOUBLE(X, Floor, round_down(x)) DOUBLE(X, Ceil, -round_down(-x))    \
    DOUBLE(X, Reciprocal, 1 / x) DOUBLE(X, Sqrt, sqrt(x))                                          \
    TEST(X, IsNaN, x != x)
/* clang-format on */

#define DEFINE(f, name, T, R, types, value) LOOP_OF_ONE(f##_##name, T, R, value)
FUNCTIONS(DEFINE) /* NOLINT(misc-redundant-expression) */

/* Nothing equals the NaN that stands for a sign that is not looked for. */
#define DEFINE_IS_INF(f, name, T, R, types, value)                                                 \
    static void IsInf_##name(operands *o, int64_t count) {                                         \
        const T *x = o->x, low = o->function->a ? -INFINITY : NAN;                                 \
        const T high = o->function->b ? INFINITY : NAN;                                            \
        uint8_t *out = o->out;                                                                     \
        VECTORISED(T, uint8_t)                                                                     \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = (x[i] == low) | (x[i] == high);                                               \
    }
TEST(DEFINE_IS_INF, , )

static void any_float(operands *o, int64_t count) {
    SIMD(unary_span)(o->function, o->x, o->out, count);
}

static void any_double(operands *o, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        ((double *)o->out)[i] = reference_unary(o->function, ((const double *)o->x)[i]);
}

element_loop *SIMD(unary_loop)(const unary *u, tarn_dtype type) {
#define ROW(f, name, T, R, types, value) {UNARY_##f, types, f##_##name},
    static const loop_row rows[] = {FUNCTIONS(ROW) TEST(ROW, IsInf, ){0}};
    element_loop *loop = SIMD(library_unary_loop)(u->function, type);
    if (!loop)
        loop = find_loop(rows, (int)u->function, type);
    if (!loop && type == TARN_FLOAT32 && SIMD(has_unary_span)(u))
        return any_float;
    return !loop && type == TARN_FLOAT64 ? any_double : loop;
}
