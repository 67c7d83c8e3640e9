/* Engine "broadcast": folds a function of two elements over inputs that broadcast together. */
#ifndef TARN_GRAPH_OPS_MATH_BROADCAST_H
#define TARN_GRAPH_OPS_MATH_BROADCAST_H

#include "graph/op.h"

/* X(name, value for floats x and y, value for integers). Integers are int64_t x and y, or uint64_t
 * u and v for arithmetic that wraps; `less` and `more` compare them by their real type. The
 * helpers are in integers.h. */
/* clang-format off */
#define BINARY_FUNCTIONS(X)                                                                        \
    X(Add, x + y, u + v)                                                                           \
    X(Sub, x - y, u - v)                                                                           \
    X(Mul, x * y, u * v)                                                                           \
    X(Div, x / y, integer_divide(state, x, y))                                                     \
    X(Pow, pow(x, y), integer_power(state, x, y))                                                  \
    X(Mod, WITH_SIGN_OF_DIVISOR(fmod(x, y), y), integer_modulo(state, x, y))                       \
    X(Remainder, fmod(x, y), u - v * (uint64_t)integer_divide(state, x, y))                        \
    X(Max, x > y || x != x ? x : y, more ? x : y)                                                  \
    X(Min, x < y || x != x ? x : y, less ? x : y)                                                  \
    X(PRelu, x < 0 ? x * y : x, x < 0 && !state->is_unsigned ? u * v : u)                          \
    X(Equal, x == y, x == y)                                                                       \
    X(Less, x < y, less)                                                                           \
    X(Greater, x > y, more)                                                                        \
    X(LessOrEqual, x <= y, !more)                                                                  \
    X(GreaterOrEqual, x >= y, !less)                                                               \
    X(And, 0, u & v)                                                                               \
    X(Or, 0, u | v)                                                                                \
    X(Xor, 0, u ^ v)                                                                               \
    X(ShiftLeft, 0, v < 64 ? u << v : 0)                                                           \
    X(ShiftRight, 0, integer_shift_right(state, x, v))
/* clang-format on */

/* Turns the remainder of a truncated quotient into that of a floored one. */
#define WITH_SIGN_OF_DIVISOR(rest, y)                                                              \
    copysign((rest) != 0 && ((rest) < 0) != ((y) < 0) ? (rest) + (y) : (rest), y)

#define BINARY_ENUM(name, ...) BINARY_##name,
typedef enum binary_function { BINARY_FUNCTIONS(BINARY_ENUM) } binary_function;

typedef struct broadcast_params {
    binary_function function;
    bool mean; /* divide by the number of inputs */
    /* Before opset 7, input 1 could line up with any axis of input 0. */
    bool has_axis;
    int64_t axis;
    int trailing_ones; /* what that adds to input 1's shape */
} broadcast_params;

/* The rule of an element-wise operator whose inputs line up by NumPy's rule. */
sample_rule samples_that_broadcast;

#endif
