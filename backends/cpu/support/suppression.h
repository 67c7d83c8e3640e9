/* What NonMaxSuppression's kernels share: its inputs, and its output. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SUPPRESSION_H
#define TARN_BACKENDS_CPU_SUPPORT_SUPPRESSION_H

#include "backends/backend.h"

#include <math.h>

typedef struct box {
    float low[2];
    float high[2];
} box;

/* A row is one class of one image. There are none if nothing can be selected. */
typedef struct suppressor {
    const float *corners, *scores;
    int64_t rows, classes, boxes;
    bool centred;
    int64_t most;
    float overlap_limit;
    float score_limit; /* NaN for none */
    /* For the kernel to fill: for each row a count, and room for the indices of `most` boxes. */
    int64_t *counts, *selected;
} suppressor;

TARN_MUST_USE tarn_status *suppressor_start(const evaluation *e, suppressor *s);
TARN_MUST_USE tarn_status *suppressor_finish(evaluation *e, const suppressor *s);

static inline const float *suppressor_scores(const suppressor *s, int64_t row) {
    return s->scores + row * s->boxes;
}

box suppressor_box(const suppressor *s, int64_t row, int64_t index);

static inline float box_area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

#endif
