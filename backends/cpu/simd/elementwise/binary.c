/* Loops for the functions of two elements, and for Where. */
#include "backends/cpu/simd/elementwise/loops.h"

#include <math.h>

/* Lists of X(function, a name for the type, its C type, the types that it serves, value). */
/* clang-format off */
#define FLOATS(X, f, value)                                                                        \
    X(f, f32, float, TYPE(FLOAT32), value) X(f, f64, double, TYPE(FLOAT64), value)
#define SIGNED(X, f, value)                                                                        \
    X(f, i8, int8_t, TYPE(INT8), value) X(f, i16, int16_t, TYPE(INT16), value)                     \
    X(f, i32, int32_t, TYPE(INT32), value) X(f, i64, int64_t, TYPE(INT64), value)
/* It also serves the signed types, unless these come before it. */
#define BITS(X, f, value)                                                                          \
    X(f, u8, uint8_t, TYPES_BYTE, value)                                                           \
    X(f, u16, uint16_t, TYPE(INT16) | TYPE(UINT16), value)                                         \
    X(f, u32, uint32_t, TYPE(INT32) | TYPE(UINT32), value)                                         \
    X(f, u64, uint64_t, TYPE(INT64) | TYPE(UINT64), value)

/* A caller's true may be any byte but 0. */
#define BOOLS(X, f, operator) X(f, bool, uint8_t, TYPE(BOOL), (x != 0) operator (y != 0))

#define WIDTH (8 * sizeof x)

#define ARITHMETIC(X)                                                                              \
    FLOATS(X, Add, x + y) BITS(X, Add, x + y)                                                      \
    FLOATS(X, Sub, x - y) BITS(X, Sub, x - y)                                                      \
    FLOATS(X, Mul, x * y) BITS(X, Mul, 1u * x * y)                                                 \
    FLOATS(X, Div, x / y)                                                                          \
    FLOATS(X, Max, ((x > y) | (x != x)) ? x : y)                                                   \
    SIGNED(X, Max, x > y ? x : y) BITS(X, Max, x > y ? x : y)                                      \
    FLOATS(X, Min, ((x < y) | (x != x)) ? x : y)                                                   \
    SIGNED(X, Min, x < y ? x : y) BITS(X, Min, x < y ? x : y)                                      \
    FLOATS(X, PRelu, x < 0 ? x * y : x)                                                            \
    BOOLS(X, And, &) BOOLS(X, Or, |) BOOLS(X, Xor, ^)                                              \
    BITS(X, And, x & y) BITS(X, Or, x | y) BITS(X, Xor, x ^ y)                                     \
    BITS(X, ShiftLeft, y < WIDTH ? 1u * x << (y & (WIDTH - 1)) : 0)                                \
    SIGNED(X, ShiftRight, x >> (y < 0 || y >= (int)WIDTH ? (int)WIDTH - 1 : y))                    \
    BITS(X, ShiftRight, y < WIDTH ? x >> (y & (WIDTH - 1)) : 0)                                    \
    SIGNED(X, Floored, x + (((x != 0) & ((x ^ y) < 0)) ? y : 0))

#define COMPARISONS(X)                                                                             \
    FLOATS(X, Equal, x == y) BITS(X, Equal, x == y) BOOLS(X, Equal, ==)                            \
    FLOATS(X, Less, x < y) SIGNED(X, Less, x < y) BITS(X, Less, x < y)                             \
    FLOATS(X, LessOrEqual, x <= y) SIGNED(X, LessOrEqual, x <= y) BITS(X, LessOrEqual, x <= y)
/* clang-format on */

#define DEFINE_ARITHMETIC(f, name, T, types, value) LOOP_OF_TWO(f##_##name, T, T, value)
#define DEFINE_COMPARISON(f, name, T, types, value) LOOP_OF_TWO(f##_##name, T, uint8_t, value)
/* NOLINTBEGIN(misc-redundant-expression) */
ARITHMETIC(DEFINE_ARITHMETIC)
COMPARISONS(DEFINE_COMPARISON)
/* NOLINTEND(misc-redundant-expression) */

/* Takes off the divisor's multiples in float64, 26 bits of the quotient at a time, which is exact.
 * The C library takes one bit at a time. */
static inline float float_remainder(float x, float y) {
    double rest = fabsf(x), divisor = fabsf(y);
    if (!(rest < INFINITY && divisor > 0))
        return fmodf(x, y);
    while (rest >= divisor) {
        double part = divisor;
        while (rest >= part * 0x1p26)
            part *= 0x1p26;
        rest -= (int32_t)(rest / part) * part;
    }
    return copysignf((float)rest, x);
}

static inline double with_sign_of_divisor(double rest, double y) {
    return WITH_SIGN_OF_DIVISOR(rest, y);
}

LOOP_OF_TWO(Remainder_f32, float, float, float_remainder(x, y))
LOOP_OF_TWO(Remainder_f64, double, double, fmod(x, y))
LOOP_OF_TWO(Floored_f32, float, float, with_sign_of_divisor(x, y))
LOOP_OF_TWO(Floored_f64, double, double, with_sign_of_divisor(x, y))
LOOP_OF_TWO(Pow_f64, double, double, pow(x, y))
LOOP_OF_ONE(PowerHalf_f32, float, float, x == -INFINITY ? INFINITY : sqrtf(x) + 0)
LOOP_OF_ONE(PowerHalf_f64, double, double, x == -INFINITY ? INFINITY : sqrt(x) + 0)

/* A float64 holds the quotient closely enough to be truncated. */
static void Div_i32(operands *o, int64_t count) {
    const int32_t *xs = o->x, *ys = o->y;
    uint32_t *out = o->out;
    int32_t by_zero = 0;
#pragma omp simd reduction(| : by_zero)
    for (int64_t i = 0; i < count; i++) {
        int32_t x = xs[i], y = ys[i], is_zero = y == 0, negates = -(y == -1);
        by_zero |= is_zero;
        uint32_t whole = (uint32_t)(int32_t)((double)x / (y + is_zero - 2 * negates));
        out[i] = (whole ^ (uint32_t)negates) - (uint32_t)negates;
    }
    o->divided_by_zero |= by_zero;
}

static inline uint64_t quotient(operands *o, bool is_signed, uint64_t x, uint64_t y) {
    if (y == 0) {
        o->divided_by_zero = true;
        return 0;
    }
    return !is_signed ? x / y : y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

static void Div_i64(operands *o, int64_t count) {
    const uint64_t *x = o->x, *y = o->y;
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)o->out)[i] = quotient(o, true, x[i], y[i]);
}

static void Div_u64(operands *o, int64_t count) {
    const uint64_t *x = o->x, *y = o->y;
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)o->out)[i] = quotient(o, false, x[i], y[i]);
}

INLINE void integer_powers(operands *o, int64_t count, bool signed_exponent) {
    const uint64_t *x = o->x, *y = o->y;
    for (int64_t i = 0; i < count; i++) {
        uint64_t result = 1, square = x[i], bits = y[i];
        if (signed_exponent && bits > INT64_MAX) {
            square = quotient(o, true, 1, square);
            bits = 2 - bits % 2;
        }
        for (; bits; bits >>= 1, square *= square)
            result *= bits & 1 ? square : 1;
        ((uint64_t *)o->out)[i] = result;
    }
}

static void Pow_i64(operands *o, int64_t count) {
    integer_powers(o, count, true);
}

static void Pow_u64(operands *o, int64_t count) {
    integer_powers(o, count, false);
}

/* The bounds are the first elements of y and z. One that is NaN has no effect. */
#define DEFINE_CLAMP(f, name, T, types, value)                                                     \
    static void Clamp_##name(operands *o, int64_t count) {                                         \
        const T *xs = o->x, low = *(const T *)o->y, high = *(const T *)o->z;                       \
        void *out = o->out;                                                                        \
        VECTORISED(T, T) for (int64_t i = 0; i < count; i++) {                                     \
            T raised = low > xs[i] ? low : xs[i];                                                  \
            ((T *)out)[i] = high < raised ? high : raised;                                         \
        }                                                                                          \
    }
#define CLAMPS(X) FLOATS(X, Clamp, ) SIGNED(X, Clamp, ) BITS(X, Clamp, )
CLAMPS(DEFINE_CLAMP)

#define ROW(f, name, T, types, value) {BINARY_##f, types, f##_##name},

element_loop *SIMD(binary_loop)(int function, tarn_dtype type) {
    /* clang-format off */
    static const loop_row rows[] = {
        ARITHMETIC(ROW)
        COMPARISONS(ROW)
        CLAMPS(ROW)
        FLOATS(ROW, Remainder, ) FLOATS(ROW, Floored, ) FLOATS(ROW, PowerHalf, )
        {BINARY_Pow, TYPE(FLOAT32), SIMD(float_powers)}, {BINARY_Pow, TYPE(FLOAT64), Pow_f64},
        {BINARY_Div, TYPE(INT32), Div_i32},
        {BINARY_Div, TYPE(INT64), Div_i64}, {BINARY_Div, TYPE(UINT64), Div_u64},
        {BINARY_Pow, TYPE(INT64), Pow_i64}, {BINARY_Pow, TYPE(UINT64), Pow_u64},
        {0},
    };
    /* clang-format on */
    element_loop *faster = function == BINARY_Pow ? SIMD(library_power_loop)(type) : NULL;
    return faster ? faster : find_loop(rows, function, type);
}

/* X(first function, its operator, second function, its operator) */
#define THEN(X, first, operator)                                                                   \
    X(first, operator, Add, +) X(first, operator, Mul, *) X(first, operator, Div, /)
#define PAIRS(X) THEN(X, Add, +) THEN(X, Sub, -) THEN(X, Mul, *)

#define DEFINE_PAIR(first, inner, second, outer)                                                   \
    static void first##_then_##second(operands *o, int64_t count) {                                \
        const float *x = o->x, *y = o->y, *z = o->z;                                               \
        float *out = o->out;                                                                       \
        VECTORISED(float, float)                                                                   \
        for (int64_t i = 0; i < count; i++)                                                        \
            out[i] = (x[i] inner y[i])outer z[i];                                                  \
    }
PAIRS(DEFINE_PAIR)

element_loop *SIMD(paired_loop)(element_loop *first, element_loop *second, bool feeds_x) {
#define FIND_PAIR(a, inner, b, outer)                                                              \
    if (first == a##_f32 && second == b##_f32 && (feeds_x || BINARY_##b != BINARY_Div))            \
        return a##_then_##b;
    PAIRS(FIND_PAIR)
    return NULL;
}

#define DEFINE_CHOICE(f, name, T, types, value)                                                    \
    static void choose_##name(operands *o, int64_t count) {                                        \
        const T *xs = o->x, *ys = o->y;                                                            \
        const uint8_t *conditions = o->z;                                                          \
        void *out = o->out;                                                                        \
        VECTORISED(T, uint8_t) for (int64_t i = 0; i < count; i++) {                               \
            T x = xs[i], y = ys[i];                                                                \
            ((T *)out)[i] = (T)(y ^ ((x ^ y) & -(T)(conditions[i] != 0)));                         \
        }                                                                                          \
    }
BITS(DEFINE_CHOICE, , )

element_loop *SIMD(choice_loop)(tarn_dtype type) {
    size_t size = tarn_dtype_size(type);
    return size == 1 ? choose_u8 : size == 2 ? choose_u16 : size == 4 ? choose_u32 : choose_u64;
}
