/* Operators on boxes: RoiAlign, MaxRoiPool and NonMaxSuppression. */
#ifndef TARN_GRAPH_OPS_NN_BOXES_H
#define TARN_GRAPH_OPS_NN_BOXES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct roi_params {
    int64_t bins[2]; /* height, width */
    float scale;
    /* RoiAlign only. */
    int64_t sampling_ratio;
    bool takes_max;
    bool half_pixel;
} roi_params;

typedef struct suppression_params {
    bool centred; /* a box is its centre and size, not two corners */
} suppression_params;

#endif
