/* The two forms in which attention operators take their heads. */
#ifndef TARN_GRAPH_OPS_NN_HEADS_H
#define TARN_GRAPH_OPS_NN_HEADS_H

#include "graph/op.h"
#include "graph/stack.h"

typedef struct heads {
    int64_t batch, count, length, size;
    /* Stored as [batch, length, count * size], not [batch, count, length, size]. */
    bool packed;
} heads;

/* `count` is the value of `attribute`, or 0 if that is absent, which only rank 4 allows. */
TARN_MUST_USE tarn_status *read_heads(const tensor *t, const char *what, const char *attribute,
                                      int64_t count, heads *result);

TARN_MUST_USE tarn_status *heads_shape(const heads *h, shape *result);

/* That keys and values fit each other, and that each of their heads serves equally many queries. */
TARN_MUST_USE tarn_status *expect_matching_heads(const heads *q, const heads *k, const heads *v);

/* Where the `size` elements of one head at one position start. */
static inline int64_t head_offset(const heads *h, int64_t batch, int64_t head, int64_t position) {
    return h->size * (h->packed ? (batch * h->length + position) * h->count + head
                                : (batch * h->count + head) * h->length + position);
}

/* Elements from one position to the next. */
static inline int64_t head_stride(const heads *h) {
    return h->packed ? h->count * h->size : h->size;
}

/* One matrix for each head of each sample, each of them `repeats` times over. */
static inline matrix_stack heads_stack(const heads *h, int64_t repeats) {
    return (matrix_stack){
        3,
        {{h->batch, head_offset(h, 1, 0, 0)}, {h->count, head_offset(h, 0, 1, 0)}, {repeats, 0}},
        {h->length, head_stride(h)},
        {h->size, 1}};
}

#endif
