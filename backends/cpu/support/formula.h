/* Engine "formula": several element-wise nodes as one, which reads and writes memory once. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_FORMULA_H
#define TARN_BACKENDS_CPU_SUPPORT_FORMULA_H

#include "graph/op.h"

typedef enum term_kind {
    TERM_NONE,
    TERM_UNARY,
    TERM_GATED,
    TERM_BINARY,
    TERM_CAST,
    TERM_WHERE,
    TERM_CLIP,
} term_kind;

/* One of the nodes. An operand is an input's index, ~ an earlier term's, or NO_OPERAND. */
typedef struct term {
    term_kind kind;
    const void *params; /* of the node's engine */
    tarn_dtype type;    /* of the result */
    int count;
    int *operands;
} term;

enum { NO_OPERAND = INT32_MAX };

/* The last term is the output. */
typedef struct formula {
    int count;
    term *terms;
} formula;

/* TERM_NONE for a call that no formula can hold. */
term_kind term_kind_of(const call *c);

#endif
