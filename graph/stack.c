#include "graph/stack.h"

#include <string.h>

bool stack_broadcast(const shape *from, const shape *to, matrix_stack *result) {
    int rank = to->rank - 2;
    if (rank < 0 || rank > STACK_RANK || !shape_broadcasts_to(from, to))
        return false;
    int64_t strides[MAX_RANK] = {0};
    tensor_broadcast_strides(&(tensor){.shape = *from}, to, strides);
    *result = (matrix_stack){.rows = {to->dims[rank], strides[rank]},
                             .columns = {to->dims[rank + 1], strides[rank + 1]}};
    for (int a = 0; a < rank; a++) {
        if (to->dims[a] != 1)
            result->axes[result->rank++] = (stack_axis){to->dims[a], strides[a]};
    }
    return true;
}

/* A position in the dense tensor is a number with one digit for each axis of the walk. Strides
 * carry over as long as no digit can overflow into the next. */
typedef struct composition {
    const walk *walk;
    const int64_t *strides;
    int64_t highest[WALK_RANK]; /* that each digit reaches */
} composition;

/* Takes from `*axis` as many of its first positions as move along one digit. */
static bool take_part(composition *c, stack_axis *axis, stack_axis *part) {
    if (axis->length == 1 || !axis->stride) {
        *part = *axis;
        axis->length = 1;
        return true;
    }
    int digit = c->walk->rank - 1;
    int64_t unit = 1;
    for (; digit > 0 && unit * c->walk->dims[digit] <= axis->stride; digit--)
        unit *= c->walk->dims[digit];
    int64_t step = axis->stride / unit, radix = c->walk->dims[digit];
    int64_t length = min_i64(axis->length, ceil_div(radix, step));
    c->highest[digit] += (length - 1) * step;
    if (axis->stride % unit || length == 1 || axis->length % length || c->highest[digit] >= radix)
        return false;
    *part = (stack_axis){length, step * c->strides[digit]};
    *axis = (stack_axis){axis->length / length, axis->stride * length};
    return true;
}

static bool take_whole(composition *c, stack_axis axis, stack_axis *result) {
    return take_part(c, &axis, result) && axis.length == 1;
}

bool stack_compose(matrix_stack *s, const walk *w, int k, int64_t offset) {
    composition c = {w, w->strides[k]};
    matrix_stack moved = {.offset = offset};
    int64_t unit = 1;
    for (int digit = w->rank - 1; digit >= 0; unit *= w->dims[digit--]) {
        if (c.strides[digit] < 0)
            return false;
        c.highest[digit] = s->offset / unit % w->dims[digit];
        moved.offset += c.highest[digit] * c.strides[digit];
    }
    if (!take_whole(&c, s->columns, &moved.columns) || !take_whole(&c, s->rows, &moved.rows))
        return false;
    int first = STACK_RANK;
    for (int a = s->rank - 1; a >= 0; a--) {
        for (stack_axis axis = s->axes[a]; axis.length > 1;) {
            if (!first || !take_part(&c, &axis, &moved.axes[--first]))
                return false;
        }
    }
    moved.rank = STACK_RANK - first;
    memmove(moved.axes, moved.axes + first, (size_t)moved.rank * sizeof(stack_axis));
    *s = moved;
    return true;
}
