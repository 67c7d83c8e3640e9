#include "backends/cpu/support/columns.h"

#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/element.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

#include <string.h>

/* The blocks of an axis that put a tap within the output. */
typedef struct reach {
    int64_t begin, end, shift;
} reach;

static reach reach_of(const window_axis *a, int64_t tap) {
    int64_t shift = tap * a->dilation - a->pad_begin, last = (a->out - 1) * a->stride + shift;
    return (reach){shift >= 0 ? 0 : ceil_div(-shift, a->stride),
                   last < a->in ? a->out : ceil_div(a->in - shift, a->stride), shift};
}

static inline void add_floats(float *sums, int64_t stride, const float *x, int64_t count) {
    if (stride == 1) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += x[i];
    }
    for (int64_t i = 0; i < count && stride != 1; i++)
        sums[i * stride] += x[i];
}

/* Adds one tap's blocks, over axes `axis` and up. */
static void add_tap(const folder *f, const reach *reaches, int axis, int64_t from, int64_t to,
                    void *sums) {
    const window *w = &((const fold_params *)f->step->call.params)->conv.window;
    const window_axis *a = &w->axes[axis];
    reach r = reaches[axis];
    int64_t source = from * a->out + r.begin, target = to * a->in + r.begin * a->stride + r.shift;
    if (axis + 1 == w->rank && f->columns.type == TARN_FLOAT32 && r.begin < r.end) {
        add_floats((float *)sums + target, a->stride, (const float *)f->columns.data + source,
                   r.end - r.begin);
        return;
    }
    if (axis + 2 == w->rank && f->columns.type == TARN_FLOAT32) {
        const window_axis row = a[1];
        reach along = reaches[axis + 1];
        for (int64_t b = r.begin; b < r.end && along.begin < along.end;
             b++, source++, target += a->stride)
            add_floats((float *)sums + target * row.in + along.begin * row.stride + along.shift,
                       row.stride, (const float *)f->columns.data + source * row.out + along.begin,
                       along.end - along.begin);
        return;
    }
    for (int64_t b = r.begin; b < r.end; b++, source++, target += a->stride) {
        if (axis + 1 < w->rank)
            add_tap(f, reaches, axis + 1, source, target, sums);
        else if (dtype_is_float(f->columns.type))
            ((double *)sums)[target] += tensor_real(&f->columns, source);
        else
            ((uint64_t *)sums)[target] += (uint64_t)tensor_integer(&f->columns, source);
    }
}

static void add_taps(const folder *f, int64_t channel, void *sums) {
    const window *w = &((const fold_params *)f->step->call.params)->conv.window;
    int64_t kernel[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
    reach reaches[MAX_RANK] = {0};
    for (int a = 0; a < w->rank; a++)
        kernel[a] = w->axes[a].kernel;
    for (int64_t t = 0; t < f->taps && f->blocks; t++, next_index(tap, kernel, w->rank)) {
        for (int a = 0; a < w->rank; a++)
            reaches[a] = reach_of(&w->axes[a], tap[a]);
        add_tap(f, reaches, 0, channel * f->taps + t, 0, sums);
    }
}

/* float32 is summed where it goes. */
static void fold_planes(void *context, int64_t begin, int64_t end, int thread) {
    const folder *f = context;
    const tensor *y = &f->step->call.out[0];
    double *sums = (double *)scratch_at(f->step, f->sums_at) + thread * f->plane_size;
    for (int64_t channel = begin; channel < end; channel++) {
        int64_t plane = f->first_plane + channel;
        double bias = f->bias ? element_get(f->bias, plane % y->shape.dims[1]) : 0;
        if (y->type == TARN_FLOAT32) {
            fill_elements(tensor_at(y, plane * f->plane_size), &(float){(float)bias}, sizeof(float),
                          f->plane_size);
            add_taps(f, channel, tensor_at(y, plane * f->plane_size));
            continue;
        }
        fill_elements(sums, &bias, sizeof bias, f->plane_size);
        add_taps(f, channel, sums);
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
