/* Loops over neighbouring elements, one for each function and type. The compiler vectorises most.
 * The output may be an operand of its own type. */
#ifndef TARN_BACKENDS_CPU_SIMD_ELEMENTWISE_LOOPS_H
#define TARN_BACKENDS_CPU_SIMD_ELEMENTWISE_LOOPS_H

#include "backends/cpu/simd/vector.h"
#include "graph/ops/math/broadcast.h"

typedef struct operands {
    void *out;
    const void *x, *y, *z;
    const unary *function; /* for a unary loop */
    bool divided_by_zero;  /* set by a loop that does */
} operands;

typedef void element_loop(operands *o, int64_t count);

/* Before a loop from T to R. AVX2 changes widths cheaply only within half a vector. */
#define VECTORISED(T, R) PRAGMA(omp simd simdlen(STRIDE_BYTES(T, R) / NARROWER(T, R)))
#define STRIDE_BYTES(T, R) (sizeof(T) != sizeof(R) && VECTOR_BYTES == 32 ? 16 : VECTOR_BYTES)
#define NARROWER(T, R) (sizeof(T) < sizeof(R) ? sizeof(T) : sizeof(R))
#define PRAGMA(text) _Pragma(#text)

/* Defines a loop from T to R. The value is in terms of x. */
#define LOOP_OF_ONE(name, T, R, value)                                                             \
    static void name(operands *o, int64_t count) {                                                 \
        const T *xs = o->x;                                                                        \
        void *out = o->out;                                                                        \
        VECTORISED(T, R) for (int64_t i = 0; i < count; i++) {                                     \
            T x = xs[i];                                                                           \
            ((R *)out)[i] = (R)(value);                                                            \
        }                                                                                          \
    }

/* The same, in terms of x and y. */
#define LOOP_OF_TWO(name, T, R, value)                                                             \
    static void name(operands *o, int64_t count) {                                                 \
        const T *xs = o->x, *ys = o->y;                                                            \
        void *out = o->out;                                                                        \
        VECTORISED(T, R) for (int64_t i = 0; i < count; i++) {                                     \
            T x = xs[i], y = ys[i];                                                                \
            ((R *)out)[i] = (R)(value);                                                            \
        }                                                                                          \
    }

/* A row of a table, which ends in {0}. The first that fits is taken. */
typedef struct loop_row {
    int function;
    type_set types;
    element_loop *loop;
} loop_row;

static inline element_loop *find_loop(const loop_row *row, int function, tarn_dtype type) {
    while (row->loop && (row->function != function || !dtype_in(type, row->types)))
        row++;
    return row->loop;
}

/* Functions of two that are parts of operators. */
enum {
    BINARY_Clamp = BINARY_ShiftRight + 1, /* x within y and z, which are each one number */
    BINARY_Floored,  /* x, the remainder of a truncated quotient, with the sign of the divisor y */
    BINARY_PowerHalf /* x to the power of 0.5; y is x again */
};

/* These give NULL if there is none. Greater is Less with its operands exchanged, and of the
 * integers only int32 and those of 64 bits have a division. */
element_loop *SIMD(binary_loop)(int function, tarn_dtype type);
element_loop *SIMD(unary_loop)(const unary *u, tarn_dtype type);

/* Those that come from SLEEF, if it is built in. */
element_loop *SIMD(library_unary_loop)(unary_function function, tarn_dtype type);
element_loop *SIMD(library_power_loop)(tarn_dtype type);

element_loop SIMD(float_powers);

/* One loop for second(first(x, y), z), or unless `feeds_x`, for second(z, first(x, y)); or NULL. */
element_loop *SIMD(paired_loop)(element_loop *first, element_loop *second, bool feeds_x);

/* z ? x : y, for a bool z. */
element_loop *SIMD(choice_loop)(tarn_dtype type);

/* The first step of a Cast between different types of TYPES_NUMBER or bool. `*reached` is the type
 * that it gives. NULL means that the bits stay as they are. */
element_loop *SIMD(cast_loop)(tarn_dtype from, tarn_dtype to, tarn_dtype *reached);

/* All the steps of a Cast. */
typedef struct conversion {
    element_loop *loops[6];
    int steps;
    int64_t from_size, to_size;
} conversion;

conversion SIMD(plan_conversion)(tarn_dtype from, tarn_dtype to);

/* On this thread. */
void SIMD(run_conversion)(const conversion *c, const void *x, void *y, int64_t count);
void SIMD(convert)(tarn_dtype from, const void *x, tarn_dtype to, void *y, int64_t count);

#endif
