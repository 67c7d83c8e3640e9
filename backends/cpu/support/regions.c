#include "backends/cpu/support/regions.h"

#include <math.h>

/* Far outside any image, yet whole numbers up to it are exact. */
#define LARGEST_COORDINATE 0x1p40

double region_image(const call *c, int64_t region) {
    return is_aligning(c) ? tensor_real(&c->in[2], region) : element_get(&c->in[1], region * 5);
}

double region_corner(const call *c, int64_t region, int axis, int far) {
    double x = element_get(&c->in[1], (region + 1) * c->op->variant - 3 - axis + 2 * far) *
               ((const roi_params *)c->params)->scale;
    return c->in[1].type == TARN_FLOAT64 ? x : (float)x;
}

samples place_samples(const call *c, int64_t region, int axis, int64_t bin) {
    const roi_params *p = c->params;
    double start = region_corner(c, region, axis, 0);
    double extent = region_corner(c, region, axis, 1) - start;
    double size = (p->half_pixel ? extent : fmax(extent, 1)) / (double)p->bins[axis];
    samples s = {.count = p->sampling_ratio ? p->sampling_ratio : (int64_t)ceilf(fmaxf(size, 0)),
                 .length = c->in[0].shape.dims[axis + 2]};
    s.spacing = size / (double)max_i64(s.count, 1);
    s.start = start - (p->half_pixel ? 0.5 : 0) + (double)bin * size + s.spacing / 2;
    s.end = s.count;
    if (s.spacing >= 0.5) {
        s.begin = clamp_i64((int64_t)((-1 - s.start) / s.spacing) - 1, 0, s.count);
        s.end =
            clamp_i64((int64_t)(((double)s.length - s.start) / s.spacing) + 2, s.begin, s.count);
    }
    return s;
}

axis_taps sample_taps(const samples *s, int64_t i) {
    double x = s->start + (double)i * s->spacing, last = (double)s->length - 1;
    axis_taps t = {0};
    if (x >= -1 && x <= last + 1) {
        x = x < 0 ? 0 : x > last ? last : x;
        double below = (double)(int64_t)x;
        axis_taps_add(&t, below, s->length, 1 - (x - below));
        axis_taps_add(&t, below < last ? below + 1 : last, s->length, x - below);
    }
    return t;
}

void bound_bin(const call *c, int64_t region, int axis, int64_t bin, int64_t *begin, int64_t *end) {
    int64_t start = llround(region_corner(c, region, axis, 0));
    int64_t extent = max_i64(llround(region_corner(c, region, axis, 1)) - start + 1, 1);
    /* In float32, like the frameworks that such models were trained in. */
    float size = (float)extent / (float)((const roi_params *)c->params)->bins[axis];
    int64_t length = c->in[0].shape.dims[axis + 2];
    *begin = clamp_i64(start + (int64_t)floorf((float)bin * size), 0, length);
    *end = clamp_i64(start + (int64_t)ceilf((float)(bin + 1) * size), 0, length);
}

tarn_status *check_regions(const call *c) {
    const int64_t *dims = c->out[0].shape.dims, images = c->in[0].shape.dims[0];
    for (int64_t region = 0; region < dims[0]; region++) {
        double image = region_image(c, region);
        if (!(image >= 0 && image < (double)images))
            return fail(TARN_INVALID_ARGUMENT,
                        "region %" PRId64 ": batch index %g is out of range for %" PRId64 " images",
                        region, image, images);
        for (int k = 0; k < 4; k++) {
            double x = region_corner(c, region, k % 2, k / 2);
            if (!(fabs(x) <= LARGEST_COORDINATE))
                return fail(TARN_INVALID_ARGUMENT,
                            "region %" PRId64 ": coordinate %g is out of range", region, x);
        }
    }
    return NULL;
}
