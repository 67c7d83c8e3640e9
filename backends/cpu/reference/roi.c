/* RoiAlign and MaxRoiPool, in their input's layout. */
#include "backends/backend.h"
#include "backends/cpu/support/regions.h"
#include "base/parallel.h"
#include "graph/ops/nn/boxes.h"

#include <math.h>

enum { CHANNEL_BLOCK = 64 };

/* One bin of one region, for a block of channels. Axis 0 is the height. */
typedef struct bin {
    const call *call;
    int64_t region;
    int64_t index[2];
    int64_t origin; /* of the first channel's plane */
    int64_t channels;
    int64_t strides[MAX_RANK];
} bin;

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
    samples rows = place_samples(b->call, b->region, 0, b->index[0]),
            columns = place_samples(b->call, b->region, 1, b->index[1]);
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
    for (int a = 0; a < 2; a++)
        bound_bin(b->call, b->region, a, b->index[a], &begin[a], &end[a]);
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
        b.origin = (int64_t)region_image(b.call, b.region) * b.strides[0] + first * b.strides[1];
        b.channels = min_i64(CHANNEL_BLOCK, y->shape.dims[1] - first);
        double results[CHANNEL_BLOCK];
        (is_aligning(b.call) ? align_bin : pool_bin)(&b, results);
        int64_t to = index[0] * out[0] + first * out[1] + index[2] * out[2] + index[3] * out[3];
        store_reals(tensor_strip(y, to, out[1]), results, b.channels);
    }
}

static tarn_status *run_roi(step *s) {
    const call *c = &s->call;
    const int64_t *dims = c->out[0].shape.dims;
    TRY(check_regions(c));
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

const kernel reference_roi_kernels[] = {
    {"RoiAlign", prepare_roi, KERNEL_PICKS_LAYOUTS},
    {"MaxRoiPool", prepare_roi, KERNEL_PICKS_LAYOUTS},
    {0},
};
