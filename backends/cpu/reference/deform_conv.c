/* DeformConv: samples the input under every tap, then multiplies by the weights. */
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "backends/cpu/support/stencil.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

#include <math.h>

typedef struct deformer {
    const step *step;
    int64_t taps;
    int64_t pixels; /* of the output */
    gemm_kernels kernels;
    size_t stencils_at;
    size_t columns_at;
    tensor columns; /* [channel, tap, pixel] */
    int64_t image;
} deformer;

/* Items are [offset group, tap, pixel]. */
static void sample_taps(void *context, int64_t begin, int64_t end, int thread) {
    const deformer *d = context;
    const call *c = &d->step->call;
    const deform_params *p = c->params;
    const tensor *x = &c->in[0], *mask = &c->in[DEFORM_MASK];
    int axes = p->conv.window.rank;
    int64_t strides[MAX_RANK], tap[MAX_RANK], pixel[MAX_RANK];
    int64_t channels = x->shape.dims[1] / p->offset_groups, per_channel = d->taps * d->pixels;
    stencil_tap *room = (stencil_tap *)scratch_at(d->step, d->stencils_at) + (thread << axes);
    tensor_strides(x, strides);
    for (int64_t i = begin; i < end; i++) {
        int64_t row = d->image * p->offset_groups * d->taps + i / d->pixels, at = i % d->pixels;
        unravel_index(row % d->taps, c->in[1].shape.dims + 2, axes, tap);
        unravel_index(at, c->out[0].shape.dims + 2, axes, pixel);
        stencil point = stencil_start(room);
        for (int a = 0; a < axes; a++) {
            const window_axis *w = &p->conv.window.axes[a];
            double position = (double)(pixel[a] * w->stride - w->pad_begin + tap[a] * w->dilation) +
                              element_get(&c->in[DEFORM_OFFSET], (row * axes + a) * d->pixels + at);
            double below = floor(position);
            axis_taps t = {0};
            axis_taps_add(&t, below, w->in, 1 - (position - below));
            axis_taps_add(&t, below + 1, w->in, position - below);
            stencil_extend(&point, &t, strides[a + 2]);
        }
        double scale = tensor_present(mask) ? element_get(mask, row * d->pixels + at) : 1;
        int64_t first = i / per_channel * channels, column = i % per_channel;
        for (int64_t k = first; k < first + channels; k++)
            element_put(&d->columns, k * per_channel + column,
                        scale * stencil_apply(&point, x, d->image * strides[0] + k * strides[1]));
    }
}

static tarn_status *run_deform(step *s) {
    deformer *d = s->state;
    const deform_params *p = s->call.params;
    const tensor *w = &s->call.in[1], *y = &s->call.out[0];
    int64_t filters = w->shape.dims[0], rows = filters / p->conv.groups;
    int64_t depth = w->shape.dims[1] * d->taps, channels = s->call.in[0].shape.dims[1];
    d->step = s;
    d->columns.data = scratch_at(s, d->columns_at);
    for (d->image = 0; d->image < y->shape.dims[0]; d->image++) {
        parallel_for(p->offset_groups * d->taps * d->pixels, 32 + 4 * channels / p->offset_groups,
                     sample_taps, d);
        for (int64_t m = 0; m < filters; m++) {
            double bias = element_or_zero(&s->call.in[DEFORM_BIAS], m);
            for (int64_t i = 0; i < d->pixels; i++)
                element_put(y, (d->image * filters + m) * d->pixels + i, bias);
        }
        for (int64_t g = 0; g < p->conv.groups; g++) {
            void *columns = tensor_at(&d->columns, g * depth * d->pixels);
            void *out = tensor_at(y, (d->image * filters + g * rows) * d->pixels);
            gemm_run(&(gemm){
                rows, d->pixels, depth, .a = {w->type, tensor_at(w, g * rows * depth), depth, 1},
                .b = {d->columns.type, columns, d->pixels, 1}, .c = {y->type, out, d->pixels, 1},
                .accumulate = true, .kernels = d->kernels});
        }
    }
    return NULL;
}

static tarn_status *prepare_deform(prepare_context *context, step *s) {
    const window *w = &((const deform_params *)s->call.params)->conv.window;
    const tensor *x = &s->call.in[0];
    deformer *d;
    NEW(context->memory, d, 1);
    *d = (deformer){s, window_tap_count(w), shape_span(&s->call.out[0].shape, 2, x->shape.rank),
                    gemm_kernels_for(context), .columns = {gemm_work_type(x->type)}};
    s->state = d;
    s->run = run_deform;
    TRY(scratch_reserve(s, parallel_threads(), 1 << w->rank, sizeof(stencil_tap), &d->stencils_at));
    return scratch_reserve(s, x->shape.dims[1], d->taps * d->pixels,
                           tarn_dtype_size(d->columns.type), &d->columns_at);
}

const kernel reference_deform_conv_kernels[] = {{"DeformConv", prepare_deform}, {0}};
