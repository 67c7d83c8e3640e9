/* The products of DynamicQuantizeLSTM: float32 rows, rounded to bytes, by 8-bit weights. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_BYTE_PROJECTION_H
#define TARN_BACKENDS_CPU_SUPPORT_BYTE_PROJECTION_H

#include "backends/backend.h"

/* By one of the matrices of a [directions, depth, columns] tensor. */
typedef struct byte_projection {
    int64_t rows;
    const tensor *weights, *scales, *zeros;
    int way;
    const float *x;
    float *y;
    void *scratch;
    const void *fast; /* from prepare_projection */
} byte_projection;

/* A scale or zero point of the projection's own direction. */
static inline tensor own_direction(const byte_projection *p, const tensor *t) {
    int64_t each = t->shape.rank == 2 ? t->shape.dims[1] : 1;
    return (tensor){t->type, .shape = {1, {each}}, .data = tensor_at(t, p->way * each)};
}

/* The plain way. Its scratch is a byte for each element of `x`. */
void project_plainly(const byte_projection *p);

#endif
