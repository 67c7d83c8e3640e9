/* Shapes, axes and broadcasting. */
#ifndef TARN_BASE_SHAPE_H
#define TARN_BASE_SHAPE_H

#include "base/arithmetic.h"
#include "base/limits.h"
#include "base/status.h"

#include <inttypes.h>

typedef struct shape {
    int rank;
    int64_t dims[MAX_RANK];
} shape;

TARN_MUST_USE tarn_status *check_rank(int64_t rank);

/* Refuses negative dimensions and more than MAX_ELEMENTS. The functions below that multiply
 * dimensions take only shapes that passed. */
TARN_MUST_USE tarn_status *shape_check(const shape *s);

/* Copies and checks. */
TARN_MUST_USE tarn_status *shape_from(const int64_t *dims, size_t rank, shape *s);

/* The product of dimensions [begin, end). */
static inline int64_t shape_span(const shape *s, int begin, int end) {
    int64_t count = 1;
    for (int a = begin; a < end; a++)
        count *= s->dims[a];
    return count;
}

static inline int64_t shape_count(const shape *s) {
    return shape_span(s, 0, s->rank);
}

bool shape_equal(const shape *a, const shape *b);

/* NumPy's broadcasting. `result` may be `a` or `b`. */
TARN_MUST_USE tarn_status *shape_broadcast(const shape *a, const shape *b, shape *result);

bool shape_broadcasts_to(const shape *from, const shape *to);

/* Turns an axis in [-rank, rank) into one in [0, rank). */
TARN_MUST_USE tarn_status *resolve_axis(int64_t *axis, int rank);

/* Steps a row-major index. Returns false, with the index back at zero, after the last. */
static inline bool next_index(int64_t *index, const int64_t *dims, int rank) {
    for (int a = rank - 1; a >= 0; a--) {
        if (++index[a] < dims[a])
            return true;
        index[a] = 0;
    }
    return false;
}

/* The index of row-major position `position`, in a shape that is not empty. */
static inline void unravel_index(int64_t position, const int64_t *dims, int rank, int64_t *index) {
    for (int a = rank - 1; a >= 0; a--) {
        index[a] = position % dims[a];
        position /= dims[a];
    }
}

typedef struct shape_text {
    char text[MAX_RANK * 22 + 3];
} shape_text;

/* Such as "[1,3,224,224]", for messages: shape_format(&s).text */
shape_text shape_format(const shape *s);

/* Whether a shape that broadcasts to `rank` axes is the same all along the first of them. */
static inline bool shape_repeats_on_first_axis(const shape *s, int rank) {
    return s->rank < rank || s->dims[0] == 1;
}

#endif
