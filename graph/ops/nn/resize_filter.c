#include "graph/ops/nn/resize_filter.h"

#include <math.h>

double cubic_weight(double distance, double a) {
    double d = fabs(distance);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

static double source_position(resize_mapping mapping, const resize_axis *a, int64_t output) {
    double o = (double)output, in = (double)a->in, out = (double)a->out;
    double centre = (o + 0.5) * a->from / a->to;
    switch (mapping) {
    case MAP_HALF_PIXEL_SYMMETRIC:
        return in / 2 * (1 - out / (in * a->to / a->from)) + centre - 0.5;
    case MAP_PYTORCH_HALF_PIXEL:
        return a->out > 1 ? centre - 0.5 : 0;
    case MAP_ALIGN_CORNERS:
        return a->out > 1 ? o * (in - 1) / (out - 1) : 0;
    case MAP_ASYMMETRIC:
        return o * a->from / a->to;
    case MAP_TF_HALF_PIXEL:
        return centre;
    case MAP_CROP:
        if (a->out == 1)
            return (a->crop_begin + a->crop_end) * (in - 1) / 2;
        return a->crop_begin * (in - 1) + o * (a->crop_end - a->crop_begin) * (in - 1) / (out - 1);
    default:
        return centre - 0.5;
    }
}

static int64_t nearest_input(const resize_params *p, const resize_axis *a, double x) {
    /* The error in a float32 scale must not move a position across a whole number or a tie. */
    double slack = 0;
    if (a->in < 1 << 20 && a->from == 1) {
        /* Measured from the centre, even a position near 0 has an error that suits the length. */
        double mark = round(2 * x) / 2;
        if (p->mapping == MAP_HALF_PIXEL_SYMMETRIC && fabs(x - mark) <= (double)a->in * 0x1p-24)
            x = mark;
        x = (float)(x + 0.5) - 0.5;
        slack = 1e-6;
    }
    resize_rounding rounding = p->rounding;
    if (rounding == NEAREST_BY_SCALE)
        rounding = a->to < a->from ? NEAREST_CEIL : NEAREST_FLOOR;
    double whole = rounding == NEAREST_HALF_DOWN ? ceil(x - 0.5 - slack)
                   : rounding == NEAREST_HALF_UP ? floor(x + 0.5 + slack)
                   : rounding == NEAREST_FLOOR   ? floor(x)
                                                 : ceil(x);
    return clamp_i64((int64_t)whole, 0, a->in - 1);
}

/* The filter covers `radius` on each side of `x`. Taps past an edge count for the edge. */
static resize_span weigh(const resize_params *p, int64_t length, double x, double radius,
                         double *weights) {
    /* Reading one input alone keeps a neighbour's infinity or NaN out of it. */
    double support = p->mode == RESIZE_CUBIC ? 2 : 1, total = 0;
    if (radius == support && x == floor(x)) {
        weights[0] = 1;
        return (resize_span){clamp_i64((int64_t)x, 0, length - 1), 1};
    }
    int64_t low = (int64_t)floor(x - radius) + 1, high = (int64_t)ceil(x + radius) - 1;
    int64_t first = clamp_i64(low, 0, length - 1);
    int64_t count = clamp_i64(high, 0, length - 1) - first + 1;
    for (int64_t i = low; i <= high; i++) {
        int64_t inside = clamp_i64(i, 0, length - 1);
        if (p->exclude_outside && inside != i)
            continue;
        double d = fabs((double)i - x) * support / radius;
        double weight = p->mode == RESIZE_CUBIC ? cubic_weight(d, p->cubic_a) : 1 - d;
        weights[inside - first] += weight;
        total += weight;
    }
    for (int64_t i = 0; i < count && total != 0; i++)
        weights[i] /= total;
    return (resize_span){first, count};
}

tarn_status *resize_filter_make(region *r, const resize_params *p, int axis, resize_filter *f) {
    const resize_axis *a = &p->axes[axis];
    double radius = p->mode == RESIZE_CUBIC ? 2 : 1;
    if (p->antialias && a->to < a->from)
        radius *= a->from / a->to;
    bool kept = resize_keeps_axis(p, axis), copies = kept || p->mode == RESIZE_NEAREST;
    f->width = copies ? 1 : min_i64(a->in, (int64_t)(2 * radius) + 2);
    NEW(r, f->spans, (size_t)a->out);
    NEW(r, f->weights, (size_t)(a->out * f->width));
    for (int64_t o = 0; o < a->out; o++) {
        double x = kept ? (double)o : source_position(p->mapping, a, o);
        if (p->mapping == MAP_CROP && !(x >= 0 && x <= (double)(a->in - 1)))
            continue;
        if (copies) {
            f->spans[o] = (resize_span){kept ? o : nearest_input(p, a, x), 1};
            f->weights[o] = 1;
        } else {
            f->spans[o] = weigh(p, a->in, x, radius, &f->weights[o * f->width]);
        }
    }
    return NULL;
}
