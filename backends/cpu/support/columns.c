#include "backends/cpu/support/columns.h"

#include "backends/cpu/support/element.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

#include <string.h>

/* Adds one tap's blocks, over axes `axis` and up. */
static void add_tap(const folder *f, const int64_t *tap, int axis, int64_t from, int64_t to,
                    void *sums) {
    const window *w = &((const fold_params *)f->step->call.params)->conv.window;
    const window_axis *a = &w->axes[axis];
    int64_t shift = tap[axis] * a->dilation - a->pad_begin;
    int64_t begin = max_i64(0, ceil_div(-shift, a->stride));
    int64_t end = min_i64(a->out, ceil_div(a->in - shift, a->stride));
    bool real = dtype_is_float(f->columns.type);
    for (int64_t b = begin; b < end; b++) {
        int64_t source = from * a->out + b, target = to * a->in + b * a->stride + shift;
        if (axis + 1 < w->rank)
            add_tap(f, tap, axis + 1, source, target, sums);
        else if (real)
            ((double *)sums)[target] += element_get(&f->columns, source);
        else
            ((uint64_t *)sums)[target] += (uint64_t)tensor_integer(&f->columns, source);
    }
}

static void fold_planes(void *context, int64_t begin, int64_t end, int thread) {
    const folder *f = context;
    const window *w = &((const fold_params *)f->step->call.params)->conv.window;
    const tensor *y = &f->step->call.out[0];
    double *sums = (double *)scratch_at(f->step, f->sums_at) + thread * f->plane_size;
    int64_t kernel[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
    for (int a = 0; a < w->rank; a++)
        kernel[a] = w->axes[a].kernel;
    for (int64_t channel = begin; channel < end; channel++) {
        int64_t plane = f->first_plane + channel;
        memset(sums, 0, (size_t)f->plane_size * sizeof *sums);
        for (int64_t t = 0; t < f->taps && f->blocks; t++, next_index(tap, kernel, w->rank))
            add_tap(f, tap, 0, channel * f->taps + t, 0, sums);
        if (f->bias) {
            double bias = element_get(f->bias, plane % y->shape.dims[1]);
            for (int64_t i = 0; i < f->plane_size; i++)
                sums[i] += bias;
        }
        strip target = tensor_strip(y, plane * f->plane_size, 1);
        if (dtype_is_float(y->type))
            store_reals(target, sums, f->plane_size);
        else
            store_integers(target, (const int64_t *)sums, f->plane_size);
    }
}

void fold_columns(folder *f, int64_t planes) {
    parallel_for(planes, f->taps * f->blocks + f->plane_size, fold_planes, f);
}

tarn_status *folder_prepare(step *s, folder *f) {
    const shape *in = &s->call.in[0].shape, *out = &s->call.out[0].shape;
    f->plane_size = shape_span(out, 2, out->rank);
    f->blocks = shape_span(in, 2, in->rank);
    f->taps = window_tap_count(&((const fold_params *)s->call.params)->conv.window);
    return scratch_reserve(s, parallel_threads(), f->plane_size, sizeof(double), &f->sums_at);
}
