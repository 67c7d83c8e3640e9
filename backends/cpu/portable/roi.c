/* RoiAlign and MaxRoiPool, in their input's layout. */
#include "backends/backend.h"
#include "backends/cpu/portable/stencil.h"
#include "base/parallel.h"
#include "graph/ops/nn/boxes.h"

#include <math.h>

enum { CHANNEL_BLOCK = 64 };

/* Far outside any image, yet whole numbers up to it are exact. */
#define LARGEST_COORDINATE 0x1p40

/* One bin of one region, for a block of channels. Axis 0 is the height. */
typedef struct bin {
    const call *call;
    int64_t region;
    int64_t index[2];
    int64_t origin; /* of the first channel's plane */
    int64_t channels;
    int64_t strides[MAX_RANK];
} bin;

static bool is_aligning(const call *c) {
    return c->inputs > 2;
}

static double image_of(const call *c, int64_t region) {
    return is_aligning(c) ? tensor_real(&c->in[2], region) : element_get(&c->in[1], region * 5);
}

/* A row of rois ends in x1, y1, x2, y2. Rounding as float32 does settles how many samples and which
 * pixels a region gets, so it is kept. */
static double corner(const call *c, int64_t region, int axis, int far) {
    double x = element_get(&c->in[1], (region + 1) * c->op->variant - 3 - axis + 2 * far) *
               ((const roi_params *)c->params)->scale;
    return c->in[1].type == TARN_FLOAT64 ? x : (float)x;
}

/* Equally spaced samples, of which only [begin, end) can be near the image. */
typedef struct samples {
    double start;
    double spacing;
    int64_t count;
    int64_t begin;
    int64_t end;
    int64_t length;
} samples;

static samples place_samples(const bin *b, int axis) {
    const roi_params *p = b->call->params;
    double start = corner(b->call, b->region, axis, 0);
    double extent = corner(b->call, b->region, axis, 1) - start;
    double size = (p->half_pixel ? extent : fmax(extent, 1)) / (double)p->bins[axis];
    samples s = {.count = p->sampling_ratio ? p->sampling_ratio : (int64_t)ceilf(fmaxf(size, 0)),
                 .length = b->call->in[0].shape.dims[axis + 2]};
    s.spacing = size / (double)max_i64(s.count, 1);
    s.start = start - (p->half_pixel ? 0.5 : 0) + (double)b->index[axis] * size + s.spacing / 2;
    s.end = s.count;
    if (s.spacing >= 0.5) {
        s.begin = clamp_i64((int64_t)((-1 - s.start) / s.spacing) - 1, 0, s.count);
        s.end =
            clamp_i64((int64_t)(((double)s.length - s.start) / s.spacing) + 2, s.begin, s.count);
    }
    return s;
}

/* A sample within a pixel of the image moves to its edge. Others read as zero. */
static axis_taps sample_taps(const samples *s, int64_t i) {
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

static double larger(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

/* ONNX's "max" is of the weighted corners, not of the interpolated values. */
static double largest_term(const stencil *s, const tensor *x, int64_t origin) {
    double largest = s->count ? -INFINITY : 0;
    for (int64_t i = 0; i < s->count; i++)
        largest = larger(largest, s->taps[i].weight * element_get(x, origin + s->taps[i].offset));
    return largest;
}

static void align_bin(const bin *b, double *results) {
    const tensor *x = &b->call->in[0];
    bool takes_max = ((const roi_params *)b->call->params)->takes_max;
    samples rows = place_samples(b, 0), columns = place_samples(b, 1);
    double count = (double)rows.count * (double)columns.count;
    bool has_zero =
        !count || rows.end - rows.begin < rows.count || columns.end - columns.begin < columns.count;
    for (int64_t c = 0; c < b->channels; c++)
        results[c] = takes_max && !has_zero ? -INFINITY : 0;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        axis_taps row = sample_taps(&rows, i);
        for (int64_t j = columns.begin; j < columns.end; j++) {
            axis_taps column = sample_taps(&columns, j);
            stencil_tap room[4];
            stencil point = stencil_start(room);
            stencil_extend(&point, &row, b->strides[2]);
            stencil_extend(&point, &column, b->strides[3]);
            for (int64_t c = 0, origin = b->origin; c < b->channels; c++, origin += b->strides[1])
                results[c] = takes_max ? larger(results[c], largest_term(&point, x, origin))
                                       : results[c] + stencil_apply(&point, x, origin);
        }
    }
    for (int64_t c = 0; c < b->channels && !takes_max && count; c++)
        results[c] /= count;
}

static void pool_bin(const bin *b, double *results) {
    const tensor *x = &b->call->in[0];
    int64_t begin[2], end[2];
    for (int a = 0; a < 2; a++) {
        int64_t start = llround(corner(b->call, b->region, a, 0));
        int64_t extent = max_i64(llround(corner(b->call, b->region, a, 1)) - start + 1, 1);
        /* In float32, like the frameworks that such models were trained in. */
        float size = (float)extent / (float)((const roi_params *)b->call->params)->bins[a];
        int64_t length = x->shape.dims[a + 2];
        begin[a] = clamp_i64(start + (int64_t)floorf((float)b->index[a] * size), 0, length);
        end[a] = clamp_i64(start + (int64_t)ceilf((float)(b->index[a] + 1) * size), 0, length);
    }
    for (int64_t c = 0; c < b->channels; c++) {
        int64_t origin = b->origin + c * b->strides[1];
        results[c] = begin[0] < end[0] && begin[1] < end[1] ? -INFINITY : 0;
        for (int64_t i = begin[0]; i < end[0]; i++) {
            for (int64_t j = begin[1]; j < end[1]; j++)
                results[c] = larger(results[c],
                                    element_get(x, origin + i * b->strides[2] + j * b->strides[3]));
        }
    }
}

/* Items are [region, block of channels, row, column]. */
static void fill_bins(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    bin b = {context};
    const tensor *y = &b.call->out[0];
    shape items = y->shape;
    items.dims[1] = ceil_div(items.dims[1], CHANNEL_BLOCK);
    int64_t index[4], out[MAX_RANK];
    tensor_strides(&b.call->in[0], b.strides);
    tensor_strides(y, out);
    unravel_index(begin, items.dims, 4, index);
    for (int64_t i = begin; i < end; i++, next_index(index, items.dims, 4)) {
        int64_t first = index[1] * CHANNEL_BLOCK;
        b.region = index[0];
        b.index[0] = index[2];
        b.index[1] = index[3];
        b.origin = (int64_t)image_of(b.call, b.region) * b.strides[0] + first * b.strides[1];
        b.channels = min_i64(CHANNEL_BLOCK, y->shape.dims[1] - first);
        double results[CHANNEL_BLOCK];
        (is_aligning(b.call) ? align_bin : pool_bin)(&b, results);
        int64_t to = index[0] * out[0] + first * out[1] + index[2] * out[2] + index[3] * out[3];
        store_reals(tensor_strip(y, to, out[1]), results, b.channels);
    }
}

static tarn_status *run_roi(step *s) {
    const call *c = &s->call;
    const int64_t *dims = c->out[0].shape.dims, images = c->in[0].shape.dims[0];
    for (int64_t region = 0; region < dims[0]; region++) {
        double image = image_of(c, region);
        if (!(image >= 0 && image < (double)images))
            return fail(TARN_INVALID_ARGUMENT,
                        "region %" PRId64 ": batch index %g is out of range for %" PRId64 " images",
                        region, image, images);
        for (int k = 0; k < 4; k++) {
            double x = corner(c, region, k % 2, k / 2);
            if (!(fabs(x) <= LARGEST_COORDINATE))
                return fail(TARN_INVALID_ARGUMENT,
                            "region %" PRId64 ": coordinate %g is out of range", region, x);
        }
    }
    parallel_for(dims[0] * ceil_div(dims[1], CHANNEL_BLOCK) * dims[2] * dims[3],
                 16 * min_i64(dims[1], CHANNEL_BLOCK), fill_bins, &s->call);
    return NULL;
}

static tarn_status *prepare_roi(prepare_context *context, step *s) {
    (void)context;
    step_use_layout(s, s->call.in[0].layout);
    s->run = run_roi;
    return NULL;
}

const kernel portable_roi_kernels[] = {
    {"RoiAlign", prepare_roi, KERNEL_PICKS_LAYOUTS},
    {"MaxRoiPool", prepare_roi, KERNEL_PICKS_LAYOUTS},
    {0},
};
