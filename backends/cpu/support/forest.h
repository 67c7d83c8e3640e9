/* Trees laid out so that a step is two loads and an addition, whatever the test.
 *
 * Each feature of a row becomes a *key*: a 32-bit integer that sorts as the feature does. NaN is
 * the lowest key or the highest, and a feature has a *column* of keys for each of those that its
 * tests want. Every test is then one or more of "key > bound".
 *
 * A *slot* is 64 bits. From the top: the distance to a pair of slots, 32 bits of ~bound, and a
 * column. Keys are held shifted to lie under the bound. Adding one to the slot carries into the
 * distance just if key > bound, so the top of the sum says how far to move.
 *
 * A leaf has distance 0 and column 0, whose key is 0, so a walk that has ended stays where it is.
 * In place of a bound it has its *yield*. Pairs lie depth first, so a small subtree shares a cache
 * line or two. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_FOREST_H
#define TARN_BACKENDS_CPU_SUPPORT_FOREST_H

#include "backends/backend.h"
#include "graph/ops/ml/trees.h"

typedef struct forest_column {
    uint32_t feature;
    uint32_t missing_key;
} forest_column;

typedef struct forest_vote {
    double weight;
    uint32_t target;
    uint32_t more; /* whether the leaf's list goes on */
} forest_vote;

typedef struct forest {
    uint64_t *slots; /* NULL if a distance and a column do not fit in 32 bits together */
    int column_bits;
    int64_t column_count;
    forest_column *columns;
    uint32_t *roots; /* each tree's first slot */
    /* Where each tree adds float32 weights to just one target, a yield is the weight's bits, and
     * this has the targets. Else it is NULL, and a yield is where a list starts in `votes`. */
    uint32_t *tree_targets;
    forest_vote *votes;
    /* For float64 input, whose keys are ranks among these: every split, in rising order. */
    double *splits;
    int64_t split_count;
} forest;

/* Makes it once for the session. Declines trees that do not fit. */
TARN_MUST_USE tarn_status *forest_for(prepare_context *context, const call *c, const forest **f);

/* Writes `column_count` shifted keys. */
void forest_keys(const forest *f, const tensor *x, int64_t row, uint64_t *keys);

#endif
