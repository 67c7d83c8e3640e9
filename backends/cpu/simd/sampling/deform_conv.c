/* float32 DeformConv in two dimensions, channels-last. For some pixels at a time, it samples the
 * input under every tap, and multiplies that by the weights. */
#include "backends/cpu/simd/sampling/blend.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

enum { MOST_PIXELS = 768 };

typedef struct deformer {
    const step *step;
    int64_t taps, pixels; /* of the output */
    gemm_kernels kernels;
    int64_t image, first;
} deformer;

/* Writes rows of [group, tap, channel] to scratch. */
static void sample_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const deformer *d = context;
    const call *c = &d->step->call;
    const deform_params *p = c->params;
    const window_axis *v = p->conv.window.axes, *h = v + 1;
    const float *offsets = c->in[DEFORM_OFFSET].data;
    const float *mask = tensor_present(&c->in[DEFORM_MASK]) ? c->in[DEFORM_MASK].data : NULL;
    int64_t channels = c->in[0].shape.dims[1], each = channels / p->conv.groups,
            shared = channels / p->offset_groups;
    /* A run of channels lies in one group of each kind. */
    for (int64_t first = 0, count; first < channels; first += count) {
        count = min_i64(each - first % each, shared - first % shared);
        const float *x = (const float *)c->in[0].data + d->image * v->in * h->in * channels + first;
        int64_t first_field = (d->image * p->offset_groups + first / shared) * d->taps;
        for (int64_t i = begin; i < end; i++) {
            int64_t pixel = d->first + i, field = first_field;
            int64_t top = pixel / h->out * v->stride - v->pad_begin,
                    left = pixel % h->out * h->stride - h->pad_begin;
            float *y = (float *)d->step->scratch + (i * channels + first / each * each) * d->taps +
                       first % each;
            for (int64_t r = 0; r < v->kernel; r++) {
                for (int64_t k = 0; k < h->kernel; k++, field++, y += each) {
                    const float *moves = offsets + 2 * field * d->pixels + pixel;
                    weighted rows[2] = {0}, columns[2];
                    footprint f = {rows, columns,
                                   linear_taps((double)(top + r * v->dilation) + moves[0], v->in,
                                               h->in * channels, rows),
                                   linear_taps((double)(left + k * h->dilation) + moves[d->pixels],
                                               h->in, channels, columns)};
                    for (int j = 0; mask && j < 2; j++)
                        rows[j].weight *= mask[field * d->pixels + pixel];
                    blend(&f, x, count, y);
                }
            }
        }
    }
}

static void multiply(const deformer *d, int64_t count) {
    const call *c = &d->step->call;
    const tensor *w = &c->in[1], *bias = &c->in[DEFORM_BIAS];
    int64_t groups = ((const deform_params *)c->params)->conv.groups, filters = w->shape.dims[0];
    int64_t each = filters / groups, depth = w->shape.dims[1] * d->taps;
    float *y = (float *)c->out[0].data + (d->image * d->pixels + d->first) * filters;
    for (int64_t i = 0; i < count && tensor_present(bias); i++)
        memcpy(y + i * filters, bias->data, tensor_bytes(bias));
    for (int64_t g = 0; g < groups; g++)
        gemm_run(
            &(gemm){count, each, depth,
                    .a = {TARN_FLOAT32, (float *)d->step->scratch + g * depth, groups * depth, 1},
                    .b = {TARN_FLOAT32, tensor_at(w, g * each * depth), 1, depth},
                    .c = {TARN_FLOAT32, y + g * each, filters, 1},
                    .accumulate = tensor_present(bias), .kernels = d->kernels});
}

static tarn_status *run_deform(step *s) {
    deformer *d = s->state;
    const int64_t *dims = s->call.in[0].shape.dims;
    d->step = s;
    for (d->image = 0; d->image < dims[0]; d->image++) {
        for (d->first = 0; d->first < d->pixels; d->first += MOST_PIXELS) {
            int64_t count = min_i64(MOST_PIXELS, d->pixels - d->first);
            parallel_for(count, d->taps * (2 * dims[1] + 64), sample_pixels, d);
            multiply(d, count);
        }
    }
    return NULL;
}

static tarn_status *prepare_deform(prepare_context *context, step *s) {
    const window *w = &((const deform_params *)s->call.params)->conv.window;
    if (s->call.in[0].type != TARN_FLOAT32 || w->rank != 2 || step_has_empty_input(s))
        return declined();
    deformer *d;
    size_t at_start;
    NEW(context->memory, d, 1);
    *d = (deformer){s, window_tap_count(w), w->axes[0].out * w->axes[1].out,
                    gemm_kernels_for(context)};
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[DEFORM_OFFSET].layout = s->call.in[DEFORM_MASK].layout = LAYOUT_PLAIN;
    s->state = d;
    s->run = run_deform;
    return scratch_reserve(s, min_i64(MOST_PIXELS, d->pixels),
                           s->call.in[0].shape.dims[1] * d->taps, sizeof(float), &at_start);
}

const kernel SIMD(deform_conv_kernels)[] = {{"DeformConv", prepare_deform, KERNEL_PICKS_LAYOUTS},
                                            {0}};
