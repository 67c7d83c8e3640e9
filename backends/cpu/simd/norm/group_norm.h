/* GroupNormalization and InstanceNormalization on float32, in the layout that Conv leaves. */
#ifndef TARN_BACKENDS_CPU_SIMD_NORM_GROUP_NORM_H
#define TARN_BACKENDS_CPU_SIMD_NORM_GROUP_NORM_H

#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"

tarn_status *SIMD(prepare_channels_last_groups)(prepare_context *context, step *s);

#endif
