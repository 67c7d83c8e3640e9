/* Normalisations along the channel axis. */
#ifndef TARN_GRAPH_OPS_NN_CHANNEL_NORM_H
#define TARN_GRAPH_OPS_NN_CHANNEL_NORM_H

#include "graph/op.h"

#include <math.h>

enum { NORM_SCALE = 1, NORM_BIAS, NORM_MEAN, NORM_VARIANCE };

typedef struct batch_norm_params {
    float epsilon;
    float momentum;
    bool training;
    bool per_element; /* spatial=0, before opset 9: statistics for each position of a sample */
    /* The input as [outer, channels, inner]. */
    int64_t outer, channels, inner;
} batch_norm_params;

/* y = x * scale + shift */
typedef struct affine {
    double scale;
    double shift;
} affine;

/* One channel of a BatchNormalization that is not training, from its five inputs. */
static inline affine batch_norm_affine(const tensor *in, float epsilon, int64_t channel) {
    double scale = tensor_real(&in[NORM_SCALE], channel) /
                   sqrt(tensor_real(&in[NORM_VARIANCE], channel) + epsilon);
    affine a = {scale, tensor_real(&in[NORM_BIAS], channel) -
                           tensor_real(&in[NORM_MEAN], channel) * scale};
    return a;
}

typedef struct lrn_params {
    float alpha, beta, bias;
    int64_t size;
} lrn_params;

#endif
