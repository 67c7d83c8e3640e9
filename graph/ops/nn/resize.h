/* Resize, and Upsample as a case of it. */
#ifndef TARN_GRAPH_OPS_NN_RESIZE_H
#define TARN_GRAPH_OPS_NN_RESIZE_H

#include "graph/op.h"

typedef enum resize_mode { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } resize_mode;

typedef enum resize_mapping {
    MAP_HALF_PIXEL,
    MAP_HALF_PIXEL_SYMMETRIC,
    MAP_PYTORCH_HALF_PIXEL,
    MAP_ALIGN_CORNERS,
    MAP_ASYMMETRIC,
    MAP_TF_HALF_PIXEL,
    MAP_CROP,
} resize_mapping;

typedef enum resize_rounding {
    NEAREST_HALF_DOWN,
    NEAREST_HALF_UP,
    NEAREST_FLOOR,
    NEAREST_CEIL,
    NEAREST_BY_SCALE, /* before opset 11: floor when growing, ceiling when shrinking */
} resize_rounding;

typedef enum resize_fit { FIT_STRETCH, FIT_NOT_LARGER, FIT_NOT_SMALLER } resize_fit;

typedef struct resize_axis {
    int64_t in;
    int64_t out;
    /* The scale is `to / from`. Keeping both makes positions exact when sizes are given. */
    double to;
    double from;
    double crop_begin;
    double crop_end;
} resize_axis;

typedef struct resize_params {
    resize_mode mode;
    resize_mapping mapping;
    resize_rounding rounding;
    resize_fit fit;
    bool antialias;
    bool exclude_outside;
    float cubic_a;
    float outside_value;
    small_list listed_axes;
    float fixed_scales[4];      /* of Upsample before opset 7 */
    resize_axis axes[MAX_RANK]; /* set by `infer` */
} resize_params;

static inline bool resize_keeps_axis(const resize_params *p, int axis) {
    const resize_axis *a = &p->axes[axis];
    return a->in == a->out && a->to == a->from && a->crop_begin == 0 && a->crop_end == 1;
}

#endif
