#include "base/shape.h"

#include <stdio.h>
#include <string.h>

tarn_status *check_rank(int64_t rank) {
    if (rank < 0 || rank > MAX_RANK)
        return fail(TARN_LIMIT_EXCEEDED, "rank %" PRId64 " is past the limit of %d", rank,
                    MAX_RANK);
    return NULL;
}

tarn_status *shape_check(const shape *s) {
    bool overflow = false;
    int64_t count = 1;
    for (int a = 0; a < s->rank; a++) {
        REQUIRE(s->dims[a] >= 0, "shape %s has a negative dimension", shape_format(s).text);
        count = checked_mul(count, max_i64(s->dims[a], 1), &overflow);
    }
    if (overflow || count > MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "shape %s %s past the limit of 2^40 elements",
                    shape_format(s).text, overflow ? "overflows, and is" : "is");
    return NULL;
}

tarn_status *shape_from(const int64_t *dims, size_t rank, shape *s) {
    TRY(check_rank((int64_t)rank));
    *s = (shape){.rank = (int)rank};
    for (size_t a = 0; a < rank; a++)
        s->dims[a] = dims[a];
    return shape_check(s);
}

bool shape_equal(const shape *a, const shape *b) {
    return a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

static int64_t dim_from_end(const shape *s, int back) {
    return back < s->rank ? s->dims[s->rank - 1 - back] : 1;
}

tarn_status *shape_broadcast(const shape *a, const shape *b, shape *result) {
    shape both = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 0; back < both.rank; back++) {
        int64_t x = dim_from_end(a, back), y = dim_from_end(b, back);
        REQUIRE(x == y || x == 1 || y == 1, "shapes %s and %s do not broadcast",
                shape_format(a).text, shape_format(b).text);
        both.dims[both.rank - 1 - back] = x == 1 ? y : x;
    }
    *result = both;
    return NULL;
}

bool shape_broadcasts_to(const shape *from, const shape *to) {
    for (int back = 0; back < from->rank; back++) {
        if (dim_from_end(from, back) != 1 && dim_from_end(from, back) != dim_from_end(to, back))
            return false;
    }
    return from->rank <= to->rank;
}

tarn_status *resolve_axis(int64_t *axis, int rank) {
    REQUIRE(*axis >= -rank && *axis < rank, "axis %" PRId64 " is out of range for rank %d", *axis,
            rank);
    if (*axis < 0)
        *axis += rank;
    return NULL;
}

shape_text shape_format(const shape *s) {
    shape_text result = {"["};
    size_t used = 1;
    for (int a = 0; a < s->rank; a++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 a ? "," : "", s->dims[a]);
    result.text[used] = ']';
    return result;
}
