/* Einsum. Every axis has a label: a letter, or a place in the ellipsis. */
#ifndef TARN_GRAPH_OPS_MATH_EINSUM_H
#define TARN_GRAPH_OPS_MATH_EINSUM_H

#include "graph/op.h"

/* The ellipsis comes first, then A to Z, then a to z: the order of an implicit output. */
enum { EINSUM_LABELS = MAX_RANK + 52 };

typedef uint64_t label_set;

/* One operand's part of the equation. */
typedef struct einsum_term {
    int letters;
    int ellipsis_at; /* how many letters come before it; -1 if there is none */
    uint8_t labels[MAX_RANK];
} einsum_term;

typedef struct einsum_params {
    einsum_term *inputs;
    int input_count;
    einsum_term output;
    int64_t lengths[EINSUM_LABELS]; /* set by `infer` */
} einsum_params;

/* The label of an axis of a tensor that fits the term. Ellipses line up at their ends. */
static inline int einsum_label(const einsum_term *t, int rank, int axis) {
    int covered = rank - t->letters;
    if (t->ellipsis_at < 0 || axis < t->ellipsis_at)
        return t->labels[axis];
    if (axis >= t->ellipsis_at + covered)
        return t->labels[axis - covered];
    return MAX_RANK - covered + axis - t->ellipsis_at;
}

#endif
