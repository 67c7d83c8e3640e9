/* Visits several strided operands together, a run of the innermost axis at a time:
 *
 *     for (cursor c = cursor_start(&w, begin, end); c.length; cursor_next(&w, &c))
 *         ... c.length elements from c.offset[k], walk_step(&w, k) apart ...
 */
#ifndef TARN_BASE_WALK_H
#define TARN_BASE_WALK_H

#include "base/tensor.h"

/* Twice a tensor's rank, as a view may split every axis in two. */
enum { WALK_RANK = 2 * MAX_RANK, WALK_OPERANDS = 4 };

typedef struct walk {
    int rank;
    int64_t dims[WALK_RANK];
    int64_t strides[WALK_OPERANDS][WALK_RANK]; /* in elements; all 0 for an unused operand */
} walk;

/* Drops axes of length 1, orders the rest by operand 0's strides, and merges those that are
 * contiguous in every operand. The rank ends up at least 1. */
void walk_simplify(walk *w);

/* A simplified walk with `out` as operand 0, and the inputs broadcast to it as operands 1 on. */
walk walk_broadcast(const tensor *out, const tensor *in, int inputs);

int64_t walk_count(const walk *w);

static inline int64_t walk_step(const walk *w, int operand) {
    return w->strides[operand][w->rank - 1];
}

typedef struct cursor {
    int64_t length;
    int64_t offset[WALK_OPERANDS];
    int64_t left;
    int64_t index[WALK_RANK];
} cursor;

/* Covers row-major positions [begin, end) of a walk of rank 1 or more. */
cursor cursor_start(const walk *w, int64_t begin, int64_t end);

static inline void cursor_next(const walk *w, cursor *c) {
    int last = w->rank - 1;
    c->left -= c->length;
    c->length = min_i64(c->left, w->dims[last]);
    /* Only the first run can start within its axis. */
    for (int a = last - !c->index[last]; a >= 0; a--) {
        bool wraps = a == last || c->index[a] + 1 == w->dims[a];
        int64_t move = wraps ? -c->index[a] : 1;
        c->index[a] += move;
        for (int k = 0; k < WALK_OPERANDS; k++)
            c->offset[k] += move * w->strides[k][a];
        if (!wraps)
            break;
    }
}

#endif
