/* A stack of matrices that lies in a tensor's memory at any strides, so that an operator can read
 * or write it through views without a copy. */
#ifndef TARN_GRAPH_STACK_H
#define TARN_GRAPH_STACK_H

#include "base/walk.h"

enum { STACK_RANK = 6 };

typedef struct stack_axis {
    int64_t length;
    int64_t stride; /* in elements; 0 repeats */
} stack_axis;

typedef struct matrix_stack {
    int rank;
    stack_axis axes[STACK_RANK]; /* in row-major order, they number the matrices */
    stack_axis rows, columns;
    int64_t offset;
} matrix_stack;

/* A plain tensor of shape `from`, broadcast to `to`, whose last two axes are the matrices'. False
 * if it does not broadcast, or `to` has too few or too many axes. */
bool stack_broadcast(const shape *from, const shape *to, matrix_stack *result);

/* `s` describes a dense tensor whose elements, in order, lie at operand `k` of `w` from `offset`.
 * Makes it describe them there, or returns false and leaves it as it was. */
bool stack_compose(matrix_stack *s, const walk *w, int k, int64_t offset);

/* Where a row of a matrix starts. */
SHARED_INLINE int64_t stack_offset(const matrix_stack *s, int64_t matrix, int64_t row) {
    int64_t offset = s->offset + row * s->rows.stride;
    for (int a = s->rank - 1; a > 0; a--) {
        offset += matrix % s->axes[a].length * s->axes[a].stride;
        matrix /= s->axes[a].length;
    }
    return s->rank ? offset + matrix * s->axes[0].stride : offset;
}

static inline int64_t stack_count(const matrix_stack *s) {
    int64_t count = 1;
    for (int a = 0; a < s->rank; a++)
        count *= s->axes[a].length;
    return count;
}

/* How many neighbours in the stack are the same matrix. */
static inline int64_t stack_repeats(const matrix_stack *s) {
    int64_t count = 1;
    for (int a = s->rank - 1; a >= 0 && (!s->axes[a].stride || s->axes[a].length == 1); a--)
        count *= s->axes[a].length;
    return count;
}

#endif
