#include "graph/ops/nn/heads.h"

tarn_status *read_heads(const tensor *t, const char *what, const char *attribute, int64_t count,
                        heads *result) {
    const int64_t *dims = t->shape.dims;
    TRY(expect_rank(t, what, 3, 4));
    if (t->shape.rank == 4) {
        REQUIRE(!count || count == dims[1], "%s is %" PRId64 ", but %s has %" PRId64 " heads",
                attribute, count, what, dims[1]);
        *result = (heads){dims[0], dims[1], dims[2], dims[3]};
        return NULL;
    }
    REQUIRE(count > 0, "%s has rank 3, so %s must be given and positive", what, attribute);
    REQUIRE(dims[2] % count == 0, "%s has shape %s, which does not divide into %" PRId64 " heads",
            what, shape_format(&t->shape).text, count);
    *result = (heads){dims[0], count, dims[1], dims[2] / count, .packed = true};
    return shape_check(&(shape){3, {dims[0], count, dims[1]}});
}

tarn_status *heads_shape(const heads *h, shape *result) {
    *result = (shape){4, {h->batch, h->count, h->length, h->size}};
    TRY(shape_check(result));
    if (h->packed)
        *result = (shape){3, {h->batch, h->length, h->count * h->size}};
    return NULL;
}

static tarn_status *expect_equal(const char *what, const char *whose, int64_t a, int64_t b) {
    REQUIRE(a == b, "the %s of %s differ: %" PRId64 " and %" PRId64, what, whose, a, b);
    return NULL;
}

tarn_status *expect_matching_heads(const heads *q, const heads *k, const heads *v) {
    TRY(expect_equal("batch sizes", "Q and K", q->batch, k->batch));
    TRY(expect_equal("head sizes", "Q and K", q->size, k->size));
    TRY(expect_equal("batch sizes", "K and V", k->batch, v->batch));
    TRY(expect_equal("head counts", "K and V", k->count, v->count));
    TRY(expect_equal("sequence lengths", "K and V", k->length, v->length));
    REQUIRE(k->count > 0 && q->count % k->count == 0,
            "Q has %" PRId64 " heads, which is not a multiple of K's %" PRId64, q->count, k->count);
    return NULL;
}
