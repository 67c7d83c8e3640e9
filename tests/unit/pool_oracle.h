/* The rules of docs/pooling.md by brute force. It shares no geometry with the library. */
#ifndef TARN_TESTS_UNIT_POOL_ORACLE_H
#define TARN_TESTS_UNIT_POOL_ORACLE_H

#include "base/shape.h"

#include <tarn/pool.h>

typedef struct pool_case {
    tarn_pool_kind kind;
    tarn_dtype type;
    shape input;
    int axis_count;
    /* With a stride and a dilation each. A model lists them in this order. */
    tarn_pool_axis axes[MAX_RANK];
    const char *auto_pad; /* or NULL */
    bool global;          /* written as a Global operator; its kernels are the input's lengths */
    bool ceil_mode;
    bool count_include_pad;
    bool indices;
    bool column_major;
    double p;
    int opset;
} pool_case;

typedef struct pool_answer {
    shape shape;
    double *values;
    int64_t *indices;
    double *magnitudes; /* the values if no terms cancelled, which rounding errors scale with */
} pool_answer;

/* The same pool with explicit pads, and without ceil_mode where auto_pad overrides it. */
pool_case oracle_explicit(const pool_case *c);

/* A length is -1 where the rules make it an error. */
shape oracle_shape(const pool_case *c);

pool_answer oracle_forward(const pool_case *c, const double *x);

/* Adds the gradient of a max or average pool at `x` to `dx`. */
void oracle_backward(const pool_case *c, const double *x, const double *dy, double *dx);

pool_answer answer_new(const shape *s);
void answer_free(pool_answer *answer);

/* Zeroed, and never NULL. */
void *new_array(int64_t count, size_t size);

#endif
