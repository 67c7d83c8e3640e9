/* The geometry of RoiAlign and MaxRoiPool. Axis 0 is the height. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_REGIONS_H
#define TARN_BACKENDS_CPU_SUPPORT_REGIONS_H

#include "backends/cpu/support/stencil.h"
#include "graph/op.h"
#include "graph/ops/nn/boxes.h"

static inline bool is_aligning(const call *c) {
    return c->inputs > 2;
}

/* The functions below rely on it. */
TARN_MUST_USE tarn_status *check_regions(const call *c);

double region_image(const call *c, int64_t region);

/* A row of rois ends in x1, y1, x2, y2. Rounding as float32 does settles how many samples and which
 * pixels a region gets, so it is kept. */
double region_corner(const call *c, int64_t region, int axis, int far);

/* Equally spaced samples, of which only [begin, end) can be near the image. */
typedef struct samples {
    double start;
    double spacing;
    int64_t count;
    int64_t begin;
    int64_t end;
    int64_t length;
} samples;

samples place_samples(const call *c, int64_t region, int axis, int64_t bin);

/* A sample within a pixel of the image moves to its edge. Others read as zero. */
axis_taps sample_taps(const samples *s, int64_t i);

/* The pixels of one of MaxRoiPool's bins. There may be none. */
void bound_bin(const call *c, int64_t region, int axis, int64_t bin, int64_t *begin, int64_t *end);

#endif
