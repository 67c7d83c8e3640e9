/* What trees, linear models and SVMs share: how a row's raw scores become its outputs. A regressor
 * has one output, [rows, scores]. A classifier's labels, [rows], come before that. */
#ifndef TARN_GRAPH_OPS_ML_SCORING_H
#define TARN_GRAPH_OPS_ML_SCORING_H

#include "graph/op.h"

#define ML .domain = "ai.onnx.ml"
#define TYPES_FEATURE (TYPE(FLOAT32) | TYPE(FLOAT64) | TYPES_INDEX)

enum { ANY_LENGTH = -1 };

/* Numbered as in TreeEnsemble. */
typedef enum score_transform {
    SCORE_NONE,
    SCORE_SOFTMAX,
    SCORE_LOGISTIC,
    SCORE_SOFTMAX_ZERO,
    SCORE_PROBIT
} score_transform;

/* How a classifier's one raw score s becomes two: as 1 - s and s, or as -s and s. */
typedef enum score_pairing { PAIR_NONE, PAIR_COMPLEMENT, PAIR_NEGATIVE } score_pairing;

typedef struct scoring {
    int64_t count; /* of raw scores */
    score_pairing pairing;
    score_transform transform;
    tensor labels; /* not present in a regressor */
    /* If set, the label is the second if raw score `decider` is above `threshold`, and else the
     * first. Otherwise it is that of the highest score. */
    bool by_threshold;
    int64_t decider;
    double threshold;
} scoring;

static inline int64_t scoring_width(const scoring *s) {
    return s->pairing ? 2 : s->count;
}

/* A required list. */
TARN_MUST_USE tarn_status *parse_vector(parser *p, const char *name, type_set types, int64_t length,
                                        tensor *t);

/* Whichever of two lists is given, and not empty. */
TARN_MUST_USE tarn_status *parse_either(parser *p, const char *integers, const char *strings,
                                        tensor *t);

score_transform parse_transform(parser *p);

/* For a regressor. ONNX Runtime applies no transform but the probit to a single target. */
score_transform transform_for_targets(score_transform transform, int64_t targets);

/* Pairs a single score. The logistic always takes -s and s; ONNX Runtime applies no softmax. */
void scoring_pair(scoring *s, score_pairing pairing);

TARN_MUST_USE tarn_status *expect_below(int64_t value, const char *what, int64_t limit);

/* The input is a matrix, or a vector that is one row. */
static inline int64_t feature_rows(const tensor *x) {
    return x->shape.rank == 1 ? 1 : x->shape.dims[0];
}

static inline int64_t feature_count(const tensor *x) {
    return x->shape.dims[x->shape.rank - 1];
}

/* Checks the input's rank, and describes the outputs, with float32 scores. */
TARN_MUST_USE tarn_status *infer_scores(call *c, const scoring *s);

#endif
