/* Engine "normalize": y = (x - centre) * factor * scale + bias, where the centre and the factor are
 * statistics of x over some axes. Inputs 1 and 2, if there, are the scale and the bias. Outputs 1
 * and 2, if there, are the centres and the factors. */
#ifndef TARN_GRAPH_OPS_NN_NORMALIZE_H
#define TARN_GRAPH_OPS_NN_NORMALIZE_H

#include "base/walk.h"
#include "graph/op.h"

#include <math.h>

typedef enum normalization {
    NORMALIZE_STANDARD,      /* the mean, and 1 / sqrt(variance + epsilon) */
    NORMALIZE_MEAN_VARIANCE, /* the mean, and 1 / (sqrt(variance) + epsilon) */
    NORMALIZE_RMS,           /* the centre is 0 from here on */
    NORMALIZE_L1,
    NORMALIZE_L2,
} normalization;

typedef struct normalize_params {
    normalization kind;
    float epsilon;
    /* The input, reshaped so that the scale and the bias broadcast to it. */
    shape view, scale, bias;
    uint32_t axes; /* a bit for each axis of the view that a statistic covers */
    bool grouped;  /* the view is [batch, groups, a group's channels, positions] */

    /* Attributes; kernels read the fields above. */
    int64_t axis, groups;
    small_list axis_list;
    bool scale_per_group;
    tarn_dtype statistics_type;
} normalize_params;

/* The view's axes, split into two simplified walks over x, the scale and the bias. */
typedef struct normalizer {
    const call *call;
    walk kept; /* a position is the index of a statistic */
    walk covered;
    int64_t count; /* of the elements that one statistic covers */
} normalizer;

void normalizer_start(normalizer *z, const call *c);

static inline bool normalize_is_centred(const normalize_params *p) {
    return p->kind < NORMALIZE_RMS;
}

/* `spread` is the sum of `count` squared distances from the centre; for L1, of the distances. */
static inline double normalize_factor(const normalize_params *p, double spread, int64_t count) {
    switch (p->kind) {
    case NORMALIZE_MEAN_VARIANCE:
        return 1 / (sqrt(spread / (double)count) + p->epsilon);
    case NORMALIZE_L1:
        return spread == 0 ? 0 : 1 / spread;
    case NORMALIZE_L2:
        return spread == 0 ? 0 : 1 / sqrt(spread);
    default:
        return 1 / sqrt(spread / (double)count + p->epsilon);
    }
}

/* Writes the statistics that the node asks for. */
static inline void normalize_report(const call *c, int64_t index, double centre, double factor) {
    for (int i = 1; i < c->outputs; i++) {
        if (tensor_present(&c->out[i]))
            store_real(c->out[i].type, c->out[i].data, index, i == 1 ? centre : factor);
    }
}

#endif
