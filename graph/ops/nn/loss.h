/* Engine "loss": NegativeLogLikelihoodLoss. */
#ifndef TARN_GRAPH_OPS_NN_LOSS_H
#define TARN_GRAPH_OPS_NN_LOSS_H

#include "graph/op.h"

enum { LOSS_LABELS = 1, LOSS_WEIGHTS };

typedef enum loss_reduction { LOSS_MEAN, LOSS_SUM, LOSS_EACH } loss_reduction;

typedef struct loss_params {
    loss_reduction reduction;
    bool ignores;
    int64_t ignored_label;
    /* The input as [outer, classes, inner]. */
    int64_t outer, classes, inner;
} loss_params;

#endif
