/* GridSample, in its input's layout, and AffineGrid. */
#include "graph/ops/nn/grid.h"

#include "backends/cpu/portable/stencil.h"
#include "backends/cpu/support/resize_filter.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

static double padded_position(const grid_params *p, double x, int64_t length) {
    double last = (double)(length - 1);
    if (p->padding == SAMPLE_ZEROS || (x >= 0 && x <= last))
        return x;
    if (p->padding == SAMPLE_REFLECTION) {
        double margin = p->align_corners ? 0 : 0.5, span = last + 2 * margin;
        x = span - fabs(fmod(fabs(x + margin), 2 * span) - span) - margin;
    }
    /* This also takes NaN to 0. */
    return fmin(fmax(x, 0), last);
}

static axis_taps sample_axis(const grid_params *p, double normalised, int64_t length) {
    double n = (double)length, unit = normalised + 1;
    double x = p->align_corners ? unit / 2 * (n - 1) : (unit * n - 1) / 2;
    /* A cubic filter pads each tap instead. */
    if (p->mode != SAMPLE_CUBIC || !(fabs(x) < 0x1p50))
        x = padded_position(p, x, length);
    axis_taps t = {0};
    if (p->mode == SAMPLE_NEAREST) {
        axis_taps_add(&t, nearbyint(x), length, 1);
    } else if (p->mode == SAMPLE_LINEAR) {
        axis_taps_add(&t, floor(x), length, 1 - (x - floor(x)));
        axis_taps_add(&t, floor(x) + 1, length, x - floor(x));
    } else {
        for (int j = -1; j <= 2; j++)
            axis_taps_add(&t, padded_position(p, floor(x) + j, length), length,
                          cubic_weight(floor(x) + j - x, -0.75));
    }
    return t;
}

static int64_t most_taps(const call *c) {
    sample_mode mode = ((const grid_params *)c->params)->mode;
    int bits = mode == SAMPLE_CUBIC ? 2 : mode == SAMPLE_LINEAR;
    return (int64_t)1 << bits * (c->in[0].shape.rank - 2);
}

static void sample_points(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const grid_params *p = s->call.params;
    const tensor *x = &s->call.in[0], *grid = &s->call.in[1], *y = &s->call.out[0];
    int rank = x->shape.rank, axes = rank - 2;
    int64_t in[MAX_RANK], out[MAX_RANK], points = shape_span(&y->shape, 2, rank);
    tensor_strides(x, in);
    tensor_strides(y, out);
    bool copies = p->mode == SAMPLE_NEAREST && x->type != TARN_FLOAT32;
    for (int64_t i = begin; i < end; i++) {
        stencil point = stencil_start((stencil_tap *)s->scratch + thread * most_taps(&s->call));
        /* The grid lists the innermost axis first. */
        for (int k = 0; k < axes; k++) {
            int a = rank - 1 - k;
            axis_taps t = sample_axis(p, element_get(grid, i * axes + k), x->shape.dims[a]);
            stencil_extend(&point, &t, in[a]);
        }
        int64_t from = i / points * in[0], to = i / points * out[0] + i % points * out[rank - 1];
        for (int64_t c = 0; c < x->shape.dims[1]; c++, from += in[1], to += out[1]) {
            if (copies && point.count)
                memcpy(tensor_at(y, to), tensor_at(x, from + point.taps[0].offset),
                       tarn_dtype_size(x->type));
            else
                element_put(y, to, stencil_apply(&point, x, from));
        }
    }
}

static tarn_status *run_grid_sample(step *s) {
    const tensor *y = &s->call.out[0];
    parallel_for(tensor_count(y) / y->shape.dims[1], (y->shape.dims[1] + 8) * most_taps(&s->call),
                 sample_points, s);
    return NULL;
}

static tarn_status *prepare_grid_sample(prepare_context *context, step *s) {
    (void)context;
    size_t at_start;
    step_use_layout(s, s->call.in[0].layout);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->run = run_grid_sample;
    return scratch_reserve(s, parallel_threads(), most_taps(&s->call), sizeof(stencil_tap),
                           &at_start);
}

static void transform_points(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *theta = &c->in[0], *grid = &c->out[0];
    bool align_corners = ((const grid_params *)c->params)->align_corners;
    int axes = grid->shape.rank - 2;
    int64_t index[MAX_RANK] = {0};
    unravel_index(begin, grid->shape.dims, axes + 1, index);
    for (int64_t i = begin; i < end; i++, next_index(index, grid->shape.dims, axes + 1)) {
        for (int k = 0; k < axes; k++) {
            int64_t row = (index[0] * axes + k) * (axes + 1);
            double sum = element_get(theta, row + axes);
            for (int j = 0; j < axes; j++) {
                double at = (double)index[axes - j], n = (double)grid->shape.dims[axes - j];
                double unit = align_corners && n > 1 ? 2 * at / (n - 1) : (2 * at + 1) / n;
                sum += element_get(theta, row + j) * (unit - 1);
            }
            element_put(grid, i * axes + k, sum);
        }
    }
}

static tarn_status *run_affine_grid(step *s) {
    const shape *out = &s->call.out[0].shape;
    parallel_for(shape_span(out, 0, out->rank - 1), 16, transform_points, &s->call);
    return NULL;
}

const kernel portable_grid_kernels[] = {
    {"GridSample", prepare_grid_sample, KERNEL_PICKS_LAYOUTS},
    {"AffineGrid", .run = run_affine_grid},
    {0},
};
