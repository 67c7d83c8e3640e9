/* Pad. Input 2 is the constant, which before opset 11 is float32 whatever the data's type.
 * CenterCropPad shares the engine, and has no input 2. */
#ifndef TARN_GRAPH_OPS_MOVEMENT_PAD_H
#define TARN_GRAPH_OPS_MOVEMENT_PAD_H

#include "graph/op.h"

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } pad_mode;

/* Negative pads crop first. Then `kept` input positions from `first` follow `before` new ones. */
typedef struct pad_axis {
    int64_t before;
    int64_t first;
    int64_t kept;
} pad_axis;

typedef struct pad_params {
    pad_mode mode;
    bool float_constant;
    pad_axis axes[MAX_RANK];
    small_list centred_axes; /* CenterCropPad's attribute */
} pad_params;

/* The input position that output position `o` copies, or -1 for the constant. */
SHARED_INLINE int64_t

pad_source(pad_mode mode, const pad_axis *a, int64_t o) {
    int64_t i = o - a->before;
    if (i >= 0 && i < a->kept)
        return a->first + i;
    if (mode == PAD_CONSTANT)
        return -1;
    if (mode == PAD_EDGE || a->kept == 1)
        return a->first + (i < 0 ? 0 : a->kept - 1);
    int64_t period = mode == PAD_WRAP ? a->kept : 2 * a->kept - 2;
    i = (i % period + period) % period;
    return a->first + (i < a->kept ? i : period - i);
}

#endif
