/* Col2Im, and ConvTranspose as a matrix product followed by the same. */
#include "backends/cpu/gemm.h"
#include "backends/cpu/reference/element.h"
#include "backends/cpu/scratch.h"
#include "base/parallel.h"
#include "graph/ops/conv_variants.h"

#include <string.h>

/* Adds up columns [channel, tap, block] into planes of the output. */
typedef struct folder {
    const step *step;
    tensor columns;
    int64_t first_plane;
    const tensor *bias;
    int64_t plane_size;
    int64_t blocks;
    int64_t taps;
    size_t sums_at; /* a plane of double or int64_t for each thread */
    size_t columns_at;
    gemm_kernels kernels;
} folder;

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

static void fold(folder *f, int64_t planes) {
    parallel_for(planes, f->taps * f->blocks + f->plane_size, fold_planes, f);
}

static tarn_status *run_col2im(step *s) {
    folder *f = s->state;
    f->step = s;
    f->columns = s->call.in[0];
    fold(f, shape_span(&s->call.out[0].shape, 0, 2));
    return NULL;
}

static tarn_status *run_conv_transpose(step *s) {
    folder *f = s->state;
    const tensor *x = &s->call.in[0], *w = &s->call.in[1], *bias = &s->call.in[BIAS_INPUT];
    int64_t groups = ((const fold_params *)s->call.params)->conv.groups;
    int64_t channels = x->shape.dims[1] / groups, filters = w->shape.dims[1];
    int64_t rows = filters * f->taps;
    f->step = s;
    f->columns.data = scratch_at(s, f->columns_at);
    f->bias = tensor_present(bias) ? bias : NULL;
    for (int64_t i = 0; i < x->shape.dims[0] * groups; i++) {
        gemm_run(&(gemm){rows, f->blocks, channels,
                         .a = {w->type, tensor_at(w, i % groups * channels * rows), 1, rows},
                         .b = {x->type, tensor_at(x, i * channels * f->blocks), f->blocks, 1},
                         .c = {f->columns.type, f->columns.data, f->blocks, 1},
                         .kernels = f->kernels});
        f->first_plane = i * filters;
        fold(f, filters);
    }
    return NULL;
}

static tarn_status *prepare_col2im(prepare_context *context, step *s) {
    const shape *in = &s->call.in[0].shape, *out = &s->call.out[0].shape;
    folder *f;
    NEW(context->memory, f, 1);
    f->plane_size = shape_span(out, 2, out->rank);
    f->blocks = shape_span(in, 2, in->rank);
    f->taps = window_tap_count(&((const fold_params *)s->call.params)->conv.window);
    s->state = f;
    s->run = run_col2im;
    return scratch_reserve(s, parallel_threads(), f->plane_size, sizeof(double), &f->sums_at);
}

static tarn_status *prepare_conv_transpose(prepare_context *context, step *s) {
    TRY(prepare_col2im(context, s));
    folder *f = s->state;
    f->columns.type = gemm_work_type(s->call.in[0].type);
    f->kernels = gemm_kernels_for(context->kernels);
    s->run = run_conv_transpose;
    return scratch_reserve(s, s->call.in[1].shape.dims[1] * f->taps, f->blocks,
                           tarn_dtype_size(f->columns.type), &f->columns_at);
}

const kernel reference_col2im_kernels[] = {
    {"Col2Im", prepare_col2im},
    {"ConvTranspose", prepare_conv_transpose},
    {0},
};
