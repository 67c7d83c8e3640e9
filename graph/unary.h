/* Engine "unary": one element in, one out. */
#ifndef TARN_GRAPH_UNARY_H
#define TARN_GRAPH_UNARY_H

#include <stdbool.h>

/* X(name, first opset, types, first attribute, its default, second attribute, its default, value).
 * The value is in terms of the element x and the attributes a and b. */
/* clang-format off */
#define UNARY_OPS(X)                                                                               \
    X(Relu, 1, TYPES_FLOAT | TYPES_SIGNED, NULL, 0, NULL, 0, x < 0 ? 0 : x)                        \
    X(LeakyRelu, 1, TYPES_FLOAT, "alpha", 0.01f, NULL, 0, x < 0 ? a * x : x)                       \
    X(Sigmoid, 1, TYPES_FLOAT, NULL, 0, NULL, 0, 1 / (1 + exp(-x)))                                \
    X(HardSigmoid, 1, TYPES_FLOAT, "alpha", 0.2f, "beta", 0.5f, UNARY_CLAMP(a * x + b, 0, 1))      \
    X(HardSwish, 14, TYPES_FLOAT, NULL, 0, NULL, 0, x * (UNARY_CLAMP(x + 3, 0, 6) / 6))            \
    X(Swish, 24, TYPES_FLOAT, "alpha", 1, NULL, 0, x / (1 + exp(-a * x)))                          \
    X(Elu, 1, TYPES_FLOAT, "alpha", 1, NULL, 0, x < 0 ? a * expm1(x) : x)                          \
    X(Selu, 6, TYPES_FLOAT, "alpha", 1.67326319f, "gamma", 1.05070102f,                            \
      b * (x < 0 ? a * expm1(x) : x))                                                              \
    X(Celu, 12, TYPES_FLOAT, "alpha", 1, NULL, 0, x < 0 ? a * expm1(x / a) : x)                    \
    X(ThresholdedRelu, 10, TYPES_FLOAT, "alpha", 1, NULL, 0, x > a ? x : 0)                        \
    X(Shrink, 9, TYPES_NUMBER, "bias", 0, "lambd", 0.5f, x < -b ? x + a : x > b ? x - a : 0)       \
    X(Softplus, 1, TYPES_FLOAT, NULL, 0, NULL, 0, x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)))      \
    X(Softsign, 1, TYPES_FLOAT, NULL, 0, NULL, 0, x / (1 + fabs(x)))                               \
    X(Mish, 18, TYPES_FLOAT, NULL, 0, NULL, 0, x * tanh(log1p(exp(x))))                            \
    X(Abs, 1, TYPES_NUMBER, NULL, 0, NULL, 0, fabs(x))                                             \
    X(Neg, 1, TYPES_FLOAT | TYPES_SIGNED, NULL, 0, NULL, 0, -x)                                    \
    X(Sign, 9, TYPES_NUMBER, NULL, 0, NULL, 0, x > 0 ? 1 : x < 0 ? -1 : x)                         \
    X(Ceil, 1, TYPES_FLOAT, NULL, 0, NULL, 0, ceil(x))                                             \
    X(Floor, 1, TYPES_FLOAT, NULL, 0, NULL, 0, floor(x))                                           \
    X(Round, 11, TYPES_FLOAT, NULL, 0, NULL, 0, nearbyint(x))                                      \
    X(Reciprocal, 1, TYPES_FLOAT, NULL, 0, NULL, 0, 1 / x)                                         \
    X(Sqrt, 1, TYPES_FLOAT, NULL, 0, NULL, 0, sqrt(x))                                             \
    X(Exp, 1, TYPES_FLOAT, NULL, 0, NULL, 0, exp(x))                                               \
    X(Log, 1, TYPES_FLOAT, NULL, 0, NULL, 0, log(x))                                               \
    X(Expm1, 29, TYPES_FLOAT, NULL, 0, NULL, 0, expm1(x))                                          \
    X(Log1p, 29, TYPES_FLOAT, NULL, 0, NULL, 0, log1p(x))                                          \
    X(Erf, 9, TYPES_NUMBER, NULL, 0, NULL, 0, erf(x))                                              \
    X(Sin, 7, TYPES_FLOAT, NULL, 0, NULL, 0, sin(x))                                               \
    X(Cos, 7, TYPES_FLOAT, NULL, 0, NULL, 0, cos(x))                                               \
    X(Tan, 7, TYPES_FLOAT, NULL, 0, NULL, 0, tan(x))                                               \
    X(Asin, 7, TYPES_FLOAT, NULL, 0, NULL, 0, asin(x))                                             \
    X(Acos, 7, TYPES_FLOAT, NULL, 0, NULL, 0, acos(x))                                             \
    X(Atan, 7, TYPES_FLOAT, NULL, 0, NULL, 0, atan(x))                                             \
    X(Sinh, 9, TYPES_FLOAT, NULL, 0, NULL, 0, sinh(x))                                             \
    X(Cosh, 9, TYPES_FLOAT, NULL, 0, NULL, 0, cosh(x))                                             \
    X(Tanh, 1, TYPES_FLOAT, NULL, 0, NULL, 0, tanh(x))                                             \
    X(Asinh, 9, TYPES_FLOAT, NULL, 0, NULL, 0, asinh(x))                                           \
    X(Acosh, 9, TYPES_FLOAT, NULL, 0, NULL, 0, acosh(x))                                           \
    X(Atanh, 9, TYPES_FLOAT, NULL, 0, NULL, 0, atanh(x))                                           \
    X(Not, 1, TYPE(BOOL), NULL, 0, NULL, 0, x == 0)

/* X(name, value): functions whose operators are not a plain row, or that only passes make. */
#define UNARY_EXTRAS(X)                                                                            \
    X(None, x)                                                                                     \
    X(Clip, UNARY_CLAMP(x, a, b))                                                                  \
    X(Gelu, x / 2 * erfc(x * LIKE_X(-0.70710678118654752)))                                        \
    X(GeluTanh,                                                                                    \
      x / (1 + exp(LIKE_X(-1.5957691216057307) * (x + LIKE_X(0.044715) * x * x * x))))        \
    X(IsNaN, x != x)                                                                               \
    X(IsInf, isinf(x) && (x < 0 ? a : b) != 0)                                                     \
    X(BitwiseNot, -1 - x)
/* clang-format on */

/* A bare constant would make a GPU compute float32 in double. */
#define LIKE_X(constant) ((__typeof__(x))(constant))

/* Keeps NaN. `high` wins if the bounds cross. */
#define UNARY_CLAMP(x, low, high)                                                                  \
    ((x) < (low) ? ((low) > (high) ? (high) : (low)) : (x) > (high) ? (high) : (x))

#define UNARY_ENUM(name, ...) UNARY_##name,
typedef enum unary_function { UNARY_EXTRAS(UNARY_ENUM) UNARY_OPS(UNARY_ENUM) } unary_function;

/* The params. All zero is UNARY_None. */
typedef struct unary {
    unary_function function;
    float a;
    float b;
} unary;

/* Those that may be fused into the node before. Every kernel that fuses must be able to apply them.
 */
/* clang-format off */
#define FUSED_ACTIVATIONS(X) \
    X(Relu) X(LeakyRelu) X(Clip) X(Sigmoid) X(HardSigmoid) X(HardSwish) \
    X(Swish) X(Tanh) X(Elu) X(Gelu) X(GeluTanh)
/* clang-format on */

static inline bool unary_fuses(const unary *u) {
#define IS(name) u->function == UNARY_##name ||
    return FUSED_ACTIVATIONS(IS) false;
#undef IS
}

#endif
