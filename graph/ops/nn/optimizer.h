/* Engine "optimizer": one update by Adagrad, Momentum or Adam.
 *
 * After the learning rate and the update count, the inputs are the tensors, then their gradients,
 * then each of their states. The outputs are the same without the gradients. */
#ifndef TARN_GRAPH_OPS_NN_OPTIMIZER_H
#define TARN_GRAPH_OPS_NN_OPTIMIZER_H

#include "graph/op.h"

enum optimizer { ADAGRAD, MOMENTUM, ADAM };

enum { FIRST_OPTIMIZED = 2, MOST_STATES = 2 };

typedef struct optimizer_params {
    int tensors;
    int states; /* of each tensor */
    bool nesterov;
    double alpha, beta, epsilon;
    double decay;
    double norm, norm_after;
} optimizer_params;

#endif
