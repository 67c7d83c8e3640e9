/* What a mask does to a vector of scores. */
#ifndef TARN_BACKENDS_CPU_SIMD_ATTENTION_MASKS_H
#define TARN_BACKENDS_CPU_SIMD_ATTENTION_MASKS_H

#include "backends/cpu/simd/vector_math.h"
#include "graph/ops/nn/attention.h"

/* A flag becomes 0 if it is set, and otherwise -inf: what ONNX's Attention adds for it. */
INLINE float mask_at(const tensor *mask, int64_t offset) {
    if (mask->type == TARN_BOOL)
        return ((const uint8_t *)mask->data)[offset] ? 0 : -INFINITY;
    return ((const float *)mask->data)[offset];
}

INLINE vfloat masked(const score_mask *m, vfloat scores, vfloat mask) {
    switch (m->action) {
    case MASK_ADDS:
        return scores + mask;
    case MASK_RAISES:
        return vselect(vis_nan(scores), scores, vmax(scores, mask));
    case MASK_KEEPS:
        return vselect(mask == 0, scores, vsplat(m->fill));
    default:
        return vselect(mask == 0, vsplat(m->fill), scores);
    }
}

#endif
