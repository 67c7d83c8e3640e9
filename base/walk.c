#include "base/walk.h"

#include <stdlib.h>

static void copy_axis(walk *to, int target, const walk *from, int source) {
    to->dims[target] = from->dims[source];
    for (int k = 0; k < WALK_OPERANDS; k++)
        to->strides[k][target] = from->strides[k][source];
}

static bool continues(const walk *w, int outer, int inner) {
    for (int k = 0; k < WALK_OPERANDS; k++) {
        if (w->strides[k][outer] != w->strides[k][inner] * w->dims[inner])
            return false;
    }
    return true;
}

void walk_simplify(walk *w) {
    walk sorted = {0};
    for (int a = 0; a < w->rank; a++) {
        if (w->dims[a] == 1)
            continue;
        int at = sorted.rank++;
        for (; at > 0 && llabs(sorted.strides[0][at - 1]) < llabs(w->strides[0][a]); at--)
            copy_axis(&sorted, at, &sorted, at - 1);
        copy_axis(&sorted, at, w, a);
    }
    *w = (walk){.rank = 1, .dims = {1}};
    for (int a = 0; a < sorted.rank; a++) {
        bool merge = a == 0 || continues(&sorted, a - 1, a);
        int64_t outer = merge ? w->dims[w->rank - 1] : 1;
        w->rank += !merge;
        copy_axis(w, w->rank - 1, &sorted, a);
        w->dims[w->rank - 1] *= outer;
    }
}

walk walk_broadcast(const tensor *out, const tensor *in, int inputs) {
    walk w = {.rank = out->shape.rank};
    for (int a = 0; a < w.rank; a++)
        w.dims[a] = out->shape.dims[a];
    tensor_strides(out, w.strides[0]);
    for (int k = 0; k < inputs; k++)
        tensor_broadcast_strides(&in[k], &out->shape, w.strides[k + 1]);
    walk_simplify(&w);
    return w;
}

int64_t walk_count(const walk *w) {
    int64_t count = 1;
    for (int a = 0; a < w->rank; a++)
        count *= w->dims[a];
    return count;
}

cursor cursor_start(const walk *w, int64_t begin, int64_t end) {
    cursor c = {.left = end - begin};
    if (begin >= end)
        return c;
    if (begin) {
        unravel_index(begin, w->dims, w->rank, c.index);
        for (int k = 0; k < WALK_OPERANDS; k++) {
            for (int a = 0; a < w->rank; a++)
                c.offset[k] += c.index[a] * w->strides[k][a];
        }
    }
    c.length = min_i64(c.left, w->dims[w->rank - 1] - c.index[w->rank - 1]);
    return c;
}
