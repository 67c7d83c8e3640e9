/* Engine "view": the output is a strided view of the input, copied out. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_VIEW_H
#define TARN_GRAPH_OPS_MOVEMENT_VIEW_H

#include "base/walk.h"
#include "graph/op.h"

typedef struct view_axis {
    int64_t length;
    int source;   /* the input axis that it moves along */
    int64_t step; /* by this many positions; 0 repeats */
} view_axis;

/* Its axes, in row-major order, enumerate the output. They may split the output's own axes. */
typedef struct view {
    int rank;
    view_axis axes[WALK_RANK];
    int64_t starts[MAX_RANK]; /* along each input axis */
} view;

/* The params of every view start with this. */
typedef struct view_params {
    view view;
    small_list permutation; /* Transpose only */
} view_params;

/* Sets the sources and steps of `v`, whose lengths make as many elements as `s` has, to read `s` in
 * row-major order. False if an axis of the view would straddle two of `s`. */
bool view_split(view *v, const shape *s);

/* `length` positions from `start` along one axis, and all of the others. */
void view_of_range(const shape *whole, int axis, int64_t start, int64_t length, view *v);

/* A simplified walk over the output (operand 0) and the input (operand 1, from `*offset`). */
walk view_walk(const view *v, const tensor *in, const tensor *out, int64_t *offset);

#endif
