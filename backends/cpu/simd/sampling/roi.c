/* float32 MaxRoiPool, and RoiAlign by averages, channels-last. There a bin's samples form a grid,
 * so their weights are summed along each axis, and each pixel under the bin is read once. */
#include "backends/cpu/simd/sampling/blend.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/regions.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

typedef struct aligner {
    const step *step;
    int64_t room; /* for the taps of an axis's bins, which share only their ends */
    size_t taps_at, starts_at;
} aligner;

/* Returns the count of its taps. The samples are taken in rising order, so that they merge. */
static int64_t weigh_bin(const call *c, int64_t region, int axis, int64_t bin, int64_t stride,
                         weighted *taps) {
    samples s = place_samples(c, region, axis, bin);
    int64_t count = 0;
    for (int64_t i = s.begin; i < s.end; i++) {
        axis_taps t = sample_taps(&s, s.spacing < 0 ? s.end - 1 - i : i);
        for (int k = 0; k < t.count; k++) {
            int64_t offset = t.taps[k].offset * stride, at = count;
            while (at && taps[at - 1].offset >= offset)
                at--;
            if (at == count)
                taps[count++] = (weighted){offset, 0};
            taps[at].weight += (float)(t.taps[k].weight / (double)s.count);
        }
    }
    return count;
}

/* Items are [region, row]. */
static void align_rows(void *context, int64_t begin, int64_t end, int thread) {
    const aligner *a = context;
    const call *c = &a->step->call;
    const int64_t *in = c->in[0].shape.dims, *out = c->out[0].shape.dims, channels = in[1];
    weighted *rows = (weighted *)scratch_at(a->step, a->taps_at) + 2 * a->room * thread;
    weighted *columns = rows + a->room;
    int64_t *starts = (int64_t *)scratch_at(a->step, a->starts_at) + (out[3] + 1) * thread;
    for (int64_t item = begin; item < end; item++) {
        int64_t region = item / out[2], row = item % out[2];
        starts[0] = 0;
        for (int64_t i = 0; i < out[3] && (item == begin || !row); i++)
            starts[i + 1] = starts[i] + weigh_bin(c, region, 1, i, channels, columns + starts[i]);
        footprint f = {rows, .row_count = weigh_bin(c, region, 0, row, in[3] * channels, rows)};
        const float *x = (const float *)c->in[0].data +
                         (int64_t)region_image(c, region) * in[2] * in[3] * channels;
        for (int64_t i = 0; i < out[3]; i++) {
            f.columns = columns + starts[i];
            f.column_count = starts[i + 1] - starts[i];
            blend(&f, x, channels, (float *)c->out[0].data + (item * out[3] + i) * channels);
        }
    }
}

static tarn_status *run_align(step *s) {
    aligner *a = s->state;
    const int64_t *dims = s->call.out[0].shape.dims;
    TRY(check_regions(&s->call));
    a->step = s;
    parallel_for(dims[0] * dims[2], 4 * dims[3] * (dims[1] + 8), align_rows, a);
    return NULL;
}

static tarn_status *prepare_align(prepare_context *context, step *s) {
    /* More samples than this would not add up in float32. */
    enum { MOST_SAMPLES = 64 };
    const roi_params *p = s->call.params;
    const int64_t *in = s->call.in[0].shape.dims;
    if (p->takes_max || p->sampling_ratio > MOST_SAMPLES || s->call.in[0].type != TARN_FLOAT32 ||
        step_has_empty_input(s))
        return declined();
    aligner *a;
    NEW(context->memory, a, 1);
    a->room = max_i64(in[2], in[3]) + 4 * p->bins[1];
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->state = a;
    s->run = run_align;
    TRY(scratch_reserve(s, parallel_threads(), 2 * a->room, sizeof(weighted), &a->taps_at));
    return scratch_reserve(s, parallel_threads(), p->bins[1] + 1, sizeof(int64_t), &a->starts_at);
}

/* Items are [region, row, column]. */
static void pool_bins(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const int64_t *in = c->in[0].shape.dims, *out = c->out[0].shape.dims, channels = in[1];
    for (int64_t item = begin; item < end; item++) {
        int64_t region = item / out[3] / out[2], top, bottom, left, right;
        bound_bin(c, region, 0, item / out[3] % out[2], &top, &bottom);
        bound_bin(c, region, 1, item % out[3], &left, &right);
        const float *x = (const float *)c->in[0].data +
                         (int64_t)region_image(c, region) * in[2] * in[3] * channels;
        float *y = (float *)c->out[0].data + item * channels;
        FOR_VECTORS(channels, {
            vfloat most = vsplat(top < bottom && left < right ? -INFINITY : 0);
            for (int64_t row = top; row < bottom; row++) {
                for (int64_t pixel = row * in[3] + left; pixel < row * in[3] + right; pixel++) {
                    vfloat v = vload_lanes(x + pixel * channels + i, n);
                    /* A comparison's mask of all ones is a NaN. */
                    most = (vfloat)((vint)vmax(v, most) | vis_nan(v));
                }
            }
            vstore_lanes(y + i, most, n);
        });
    }
}

static tarn_status *run_pool(step *s) {
    const int64_t *dims = s->call.out[0].shape.dims;
    TRY(check_regions(&s->call));
    parallel_for(dims[0] * dims[2] * dims[3], 4 * dims[1] + 256, pool_bins, &s->call);
    return NULL;
}

static tarn_status *prepare_pool(prepare_context *context, step *s) {
    (void)context;
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->run = run_pool;
    return s->call.in[0].type == TARN_FLOAT32 && !step_has_empty_input(s) ? NULL : declined();
}

const kernel SIMD(roi_kernels)[] = {
    {"RoiAlign", prepare_align, KERNEL_PICKS_LAYOUTS},
    {"MaxRoiPool", prepare_pool, KERNEL_PICKS_LAYOUTS},
    {0},
};
