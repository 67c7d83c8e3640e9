/* A formula as a list of loops, which run in turn on one block of elements after another. */
#ifndef TARN_BACKENDS_CPU_SIMD_ELEMENTWISE_PROGRAM_H
#define TARN_BACKENDS_CPU_SIMD_ELEMENTWISE_PROGRAM_H

#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/support/formula.h"

/* A block's worth of elements: an input's, a constant's, or an instruction's result. */
typedef struct slot {
    tarn_dtype type;
    int input; /* or -1 */
    bool is_constant;
    _Alignas(8) char constant[8];
    struct instruction *last_reader;
    int index; /* among the slots */
    int room;  /* which block of scratch memory holds it */
} slot;

typedef struct instruction {
    element_loop *loop;
    unary function;
    slot *out, *x, *y, *z; /* the last two may be NULL */
} instruction;

/* The last instruction makes the output. */
typedef struct program {
    list slots;
    list instructions;
    int rooms;
    int cost; /* of an element, for parallel_for */
} program;

TARN_MUST_USE tarn_status *SIMD(compile_formula)(region *memory, const formula *f, const call *c,
                                                 program *p);

#endif
