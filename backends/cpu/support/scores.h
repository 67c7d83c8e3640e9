/* From a row's raw scores to the outputs that graph/ops/ml/scoring.h describes. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_SCORES_H
#define TARN_BACKENDS_CPU_SUPPORT_SCORES_H

#include "graph/ops/ml/trees.h"

#include <math.h>

/* Which label the raw scores pick. */
int64_t scores_pick(const scoring *s, const double *scores);

/* `scores` has room for scoring_width of them, and is spoilt. A regressor ignores `label`. */
void scores_write(const scoring *s, const call *c, int64_t row, double *scores, int64_t label);

/* A target's total before any vote. As no weight is -0, a sum that is -0 has had none. */
static inline double votes_start(leaf_aggregate aggregate) {
    return aggregate <= LEAVES_SUM ? -0.0 : NAN;
}

static inline void votes_add(leaf_aggregate aggregate, double *total, double weight) {
    *total = aggregate <= LEAVES_SUM   ? *total + weight
             : aggregate == LEAVES_MIN ? fmin(*total, weight)
                                       : fmax(*total, weight);
}

/* Writes a row's outputs from the totals of its votes, which are as `scores` above. */
void votes_write(const call *c, int64_t row, double *totals);

/* As in ONNX Runtime, trees see an integer as the nearest float32. */
static inline double tree_input(const tensor *x, int64_t offset) {
    return dtype_is_float(x->type) ? tensor_real(x, offset) : (float)tensor_integer(x, offset);
}

#endif
