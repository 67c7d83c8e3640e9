/* What GridSample reads along one axis. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_GRID_TAPS_H
#define TARN_BACKENDS_CPU_SUPPORT_GRID_TAPS_H

#include "backends/cpu/support/stencil.h"
#include "graph/ops/nn/grid.h"
#include "graph/ops/nn/resize_filter.h"

#include <math.h>

static inline double grid_padded(const grid_params *p, double x, int64_t length) {
    double last = (double)(length - 1);
    if (p->padding == SAMPLE_ZEROS || (x >= 0 && x <= last))
        return x;
    if (p->padding == SAMPLE_REFLECTION) {
        double margin = p->align_corners ? 0 : 0.5, span = last + 2 * margin;
        x = span - fabs(fmod(fabs(x + margin), 2 * span) - span) - margin;
    }
    /* This also takes NaN to 0. */
    return x > last ? last : x > 0 ? x : 0;
}

/* In pixels, before any padding. */
static inline double grid_position(const grid_params *p, double normalised, int64_t length) {
    double n = (double)length, unit = normalised + 1;
    return p->align_corners ? unit / 2 * (n - 1) : (unit * n - 1) / 2;
}

static inline axis_taps grid_taps(const grid_params *p, double normalised, int64_t length) {
    double x = grid_position(p, normalised, length);
    /* A cubic filter pads each tap instead. */
    if (p->mode != SAMPLE_CUBIC || !(fabs(x) < 0x1p50))
        x = grid_padded(p, x, length);
    axis_taps t = {0};
    if (p->mode == SAMPLE_NEAREST) {
        axis_taps_add(&t, nearbyint(x), length, 1);
    } else if (p->mode == SAMPLE_LINEAR) {
        axis_taps_add(&t, floor(x), length, 1 - (x - floor(x)));
        axis_taps_add(&t, floor(x) + 1, length, x - floor(x));
    } else {
        for (int j = -1; j <= 2; j++)
            axis_taps_add(&t, grid_padded(p, floor(x) + j, length), length,
                          cubic_weight(floor(x) + j - x, -0.75));
    }
    return t;
}

#endif
