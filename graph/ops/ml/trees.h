/* Engine "trees": TreeEnsemble, TreeEnsembleClassifier and TreeEnsembleRegressor. `parse` has
 * checked every index but the features', and that no path loops. Trees may share nodes. */
#ifndef TARN_GRAPH_OPS_ML_TREES_H
#define TARN_GRAPH_OPS_ML_TREES_H

#include "graph/ops/ml/scoring.h"

/* These two are numbered as in TreeEnsemble, which lists its leaves apart. */
typedef enum branch_test {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER,
    TREE_LEAF
} branch_test;
typedef enum leaf_aggregate { LEAVES_AVERAGE, LEAVES_SUM, LEAVES_MIN, LEAVES_MAX } leaf_aggregate;

/* The most nodes, votes, features or targets. */
enum { MAX_TREE_ITEMS = INT32_MAX };

typedef struct tree_node {
    union {
        double split;
        const double *members; /* in rising order, and then a NaN */
    };
    union {
        uint32_t next[2]; /* by the test's result */
        struct {
            uint32_t first_vote, votes;
        };
    };
    uint32_t feature;
    uint8_t test; /* a branch_test */
    bool missing_is_true;
} tree_node;

/* What a leaf gives to one target. It has no padding, and its weight is never -0. */
typedef struct tree_vote {
    double weight;
    int64_t target;
} tree_vote;

typedef struct tree_params {
    scoring scoring;
    leaf_aggregate aggregate;
    tensor base;      /* added to the first scores; it may be not present */
    int64_t features; /* that the input must have at least */
    int64_t node_count, tree_count, vote_count;
    tree_node *nodes;
    uint32_t *roots;
    tree_vote *votes;
    uint32_t *order; /* the nodes, depth first, with each after all that lead to it */
} tree_params;

/* ---- For `parse` ---- */

/* Allocates the nodes, the roots and the votes, whose counts are set. */
TARN_MUST_USE tarn_status *trees_allocate(parser *p, tree_params *trees);

/* Once the nodes have their tests and links: reads their features and what they do with a missing
 * value from lists of `listed` items, refuses a cycle, and sets the order. */
TARN_MUST_USE tarn_status *trees_finish(parser *p, tree_params *trees, int64_t listed);

tarn_status *infer_trees(call *c);

#endif
