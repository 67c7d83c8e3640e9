/* TreeEnsemble. `parse` has checked every index but the features', and that no path loops. */
#ifndef TARN_GRAPH_OPS_ML_TREES_H
#define TARN_GRAPH_OPS_ML_TREES_H

#include "graph/op.h"

/* These three are numbered as in ONNX. */
typedef enum branch_test {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER
} branch_test;
typedef enum leaf_aggregate { LEAVES_AVERAGE, LEAVES_SUM, LEAVES_MIN, LEAVES_MAX } leaf_aggregate;
typedef enum score_transform {
    SCORE_NONE,
    SCORE_SOFTMAX,
    SCORE_LOGISTIC,
    SCORE_SOFTMAX_ZERO,
    SCORE_PROBIT
} score_transform;

typedef struct tree_node {
    branch_test test;
    bool missing_is_true;
    bool to_leaf[2]; /* indexed, like `next`, by the test's result */
    int64_t next[2];
    int64_t feature;
    double split;
    const double *members; /* ends in NaN */
} tree_node;

typedef struct tree_params {
    leaf_aggregate aggregate;
    score_transform transform;
    int64_t features; /* that the input must have at least */
    int64_t targets;
    tree_node *nodes;
    tensor roots;
    tensor leaf_targets;
    tensor leaf_weights;
} tree_params;

#endif
