/* The checks that `infer` functions share. */
#include "graph/op.h"

tarn_status *infer_same(call *c) {
    (void)c;
    return NULL;
}

tarn_status *expect_type(const tensor *t, const char *what, type_set types) {
    REQUIRE(!tensor_present(t) || dtype_in(t->type, types), "%s is %s; expected %s%s", what,
            tarn_dtype_name(t->type), types & (types - 1) ? "one of " : "",
            type_set_format(types).text);
    return NULL;
}

tarn_status *expect_same_type(const tensor *t, const char *what, const tensor *like) {
    return expect_type(t, what, (type_set)1 << like->type);
}

tarn_status *expect_rank(const tensor *t, const char *what, int least, int most) {
    int rank = t->shape.rank;
    REQUIRE(!tensor_present(t) || (rank >= least && rank <= most),
            "%s has shape %s; expected rank %d%s", what, shape_format(&t->shape).text,
            rank < least ? least : most,
            least == most  ? ""
            : rank < least ? " or more"
                           : " or less");
    return NULL;
}

tarn_status *expect_shape(const tensor *t, const char *what, const shape *s) {
    REQUIRE(!tensor_present(t) || shape_equal(&t->shape, s), "%s has shape %s; expected %s", what,
            shape_format(&t->shape).text, shape_format(s).text);
    return NULL;
}

tarn_status *expect_vector(const tensor *t, const char *what, int64_t length) {
    return expect_shape(t, what, &(shape){1, {length}});
}

tarn_status *expect_scalar(const tensor *t, const char *what) {
    REQUIRE(!tensor_present(t) || tensor_count(t) == 1, "%s has shape %s; expected one value", what,
            shape_format(&t->shape).text);
    return NULL;
}

tarn_status *expect_broadcast(const tensor *t, const char *what, const shape *to) {
    REQUIRE(!tensor_present(t) || shape_broadcasts_to(&t->shape, to),
            "%s has shape %s, which does not broadcast to %s", what, shape_format(&t->shape).text,
            shape_format(to).text);
    return NULL;
}

tarn_status *read_list(const tensor *t, const char *what, small_list *result) {
    *result = (small_list){0};
    if (!tensor_present(t))
        return NULL;
    TRY(expect_type(t, what, TYPES_INDEX));
    TRY(expect_rank(t, what, 0, 1));
    int64_t count = tensor_count(t);
    if (count > (int64_t)COUNT_OF(result->values))
        return fail(TARN_LIMIT_EXCEEDED, "%s has %" PRId64 " values; the limit on rank is %d", what,
                    count, MAX_RANK);
    result->count = (int)count;
    load_integers(tensor_strip(t, 0, 1), result->values, count);
    return NULL;
}

tarn_status *read_shape(const tensor *t, const char *what, shape *result) {
    small_list dims;
    TRY(read_list(t, what, &dims));
    return shape_from(dims.values, (size_t)dims.count, result);
}

tarn_status *resolve_axes(small_list *axes, int rank, uint32_t *mask) {
    uint32_t seen = 0;
    for (int i = 0; i < axes->count; i++) {
        TRY(resolve_axis(&axes->values[i], rank));
        REQUIRE(!(seen >> axes->values[i] & 1), "axis %" PRId64 " is listed twice",
                axes->values[i]);
        seen |= 1u << axes->values[i];
    }
    if (mask)
        *mask = seen;
    return NULL;
}

tarn_status *read_axes(const tensor *t, int rank, small_list *axes, uint32_t *mask) {
    TRY(read_list(t, "axes", axes));
    return resolve_axes(axes, rank, mask);
}
