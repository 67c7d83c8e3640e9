/* Engine "reduce". */
#ifndef TARN_GRAPH_OPS_MATH_REDUCE_H
#define TARN_GRAPH_OPS_MATH_REDUCE_H

#include "base/walk.h"
#include "graph/op.h"

typedef enum reduction {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_PRODUCT,
    REDUCE_L1,
    REDUCE_L2,
    REDUCE_SUM_SQUARE,
    REDUCE_LOG_SUM,
    REDUCE_LOG_SUM_EXP,
} reduction;

typedef struct reduce_params {
    reduction reduction;
    uint32_t axes; /* a bit for each reduced axis */
    bool keep_dims;
    bool empty_means_none;
} reduce_params;

/* Splits the input's axes into two simplified walks. `kept` has the plain output as operand 0 and
 * the input as operand 1; `reduced` has the input as operand 0. */
void reduce_walks(const tensor *in, uint32_t axes, walk *kept, walk *reduced);

#endif
