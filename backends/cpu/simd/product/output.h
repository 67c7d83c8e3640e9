/* How a product's sums become its outputs. */
#ifndef TARN_BACKENDS_CPU_SIMD_PRODUCT_OUTPUT_H
#define TARN_BACKENDS_CPU_SIMD_PRODUCT_OUTPUT_H

#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/product/panel.h"
#include "backends/cpu/simd/spans.h"

#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

/* The same for every tile of a panel. */
typedef struct output_stage {
    vfloat bias[PANEL_VECTORS];
    vfloat scale;
    clamp_bounds bounds;
    int64_t lanes[PANEL_VECTORS]; /* that hold real columns */
} output_stage;

static inline output_stage output_stage_of(const product *p) {
    output_stage stage = {.scale = vsplat(p->scale), .bounds = clamp_bounds_of(p->activation)};
    EACH_VECTOR {
        stage.lanes[v] = clamp_i64(p->width - v * LANES, 0, LANES);
        if (p->bias && stage.lanes[v])
            stage.bias[v] = vload_lanes(p->bias + v * LANES, stage.lanes[v]);
    }
    return stage;
}

/* `whole_vectors` is 0 for a row of any width. */
INLINE void store_row(const output_stage *stage, const vfloat *sums, const float *residual,
                      float *out, const int whole_vectors) {
    EACH_VECTOR {
        int64_t lanes = !whole_vectors ? stage->lanes[v] : v < whole_vectors ? LANES : 0;
        if (!lanes)
            break;
        vfloat y = vfma(sums[v], stage->scale, stage->bias[v]);
        if (residual)
            y += vload_lanes(residual + v * LANES, lanes);
        vstore_lanes(out + v * LANES, clamp_to(stage->bounds, y), lanes);
    }
}

#endif
