/* Engine "broadcast" on integers, which all travel as int64_t. */
#ifndef TARN_GRAPH_OPS_MATH_INTEGERS_H
#define TARN_GRAPH_OPS_MATH_INTEGERS_H

#include "graph/ops/math/broadcast.h"

typedef struct integer_state {
    bool is_unsigned;
    bool second_is_unsigned; /* an exponent has a type of its own */
    bool divided_by_zero;
} integer_state;

SHARED_INLINE int64_t integer_divide(integer_state *state, int64_t x, int64_t y) {
    if (y == 0) {
        state->divided_by_zero = true;
        return 0;
    }
    if (state->is_unsigned)
        return (int64_t)((uint64_t)x / (uint64_t)y);
    return y == -1 ? (int64_t)(0 - (uint64_t)x) : x / y;
}

/* The result has the divisor's sign. */
SHARED_INLINE int64_t integer_modulo(integer_state *state, int64_t x, int64_t y) {
    int64_t rest = (int64_t)((uint64_t)x - (uint64_t)y * (uint64_t)integer_divide(state, x, y));
    return !state->is_unsigned && rest && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* A negative count is a large one here, and leaves only the sign. */
SHARED_INLINE uint64_t integer_shift_right(const integer_state *state, int64_t x, uint64_t count) {
    uint64_t sign = !state->is_unsigned && x < 0 ? UINT64_MAX : 0;
    return count < 64 ? (((uint64_t)x ^ sign) >> count) ^ sign : sign;
}

SHARED_INLINE int64_t integer_power(integer_state *state, int64_t x, int64_t y) {
    if (y < 0 && !state->second_is_unsigned) {
        int64_t reciprocal = integer_divide(state, 1, x);
        return y & 1 ? reciprocal : reciprocal * reciprocal;
    }
    uint64_t result = 1, square = (uint64_t)x;
    for (uint64_t bits = (uint64_t)y; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return (int64_t)result;
}

SHARED_INLINE int64_t integer_binary(binary_function f, integer_state *state, int64_t x,
                                     int64_t y) {
    uint64_t u = (uint64_t)x, v = (uint64_t)y;
    bool less = state->is_unsigned ? u < v : x < y, more = !less && x != y;
    switch (f) {
#define INTEGER_CASE(name, real, integer)                                                          \
    case BINARY_##name:                                                                            \
        return (int64_t)(integer);
        BINARY_FUNCTIONS(INTEGER_CASE)
    }
    return x;
}

#endif
