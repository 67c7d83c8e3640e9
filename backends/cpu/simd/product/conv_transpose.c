/* float32 ConvTranspose, channels last. One product gives what each input pixel adds through each
 * tap; each output pixel then sums the taps that reach it. */
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/blocked.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"
#include "graph/ops/nn/conv_variants.h"

enum { MOST_AXES = 3, MOST_TAPS = 512, FEWEST_FILTERS = 4, MANY_CHANNELS = 64 };

/* For each output position of an axis, its sources' share of their offsets in the columns. */
typedef struct axis_sources {
    int64_t *counts;
    int64_t *offsets; /* `most` for each position */
    int64_t most;
} axis_sources;

typedef struct transposer {
    axis_sources axes[MOST_AXES];
    int64_t out[MOST_AXES];
    int64_t filters;
    int64_t taps;
    void *weights; /* [channel, tap, filter] */
    size_t columns_at;
    const float *columns; /* [input pixel, tap, filter] */
    const float *bias;
    float *image;
    gemm_kernels kernels;
} transposer;

static int list_sources(const transposer *t, const int64_t *index, const float **sources) {
    const int64_t *offsets[MOST_AXES];
    for (int a = 0; a < MOST_AXES; a++)
        offsets[a] = t->axes[a].offsets + index[a] * t->axes[a].most;
    int count = 0;
    if (t->bias)
        sources[count++] = t->bias;
    for (int64_t d = 0; d < t->axes[0].counts[index[0]]; d++) {
        for (int64_t h = 0; h < t->axes[1].counts[index[1]]; h++) {
            for (int64_t w = 0; w < t->axes[2].counts[index[2]]; w++)
                sources[count++] = t->columns + offsets[0][d] + offsets[1][h] + offsets[2][w];
        }
    }
    return count;
}

static void sum_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const transposer *t = context;
    const float *sources[MOST_TAPS + 1];
    int64_t index[MOST_AXES], filters = t->filters;
    unravel_index(begin, t->out, MOST_AXES, index);
    for (int64_t pixel = begin; pixel < end; pixel++, next_index(index, t->out, MOST_AXES)) {
        int count = list_sources(t, index, sources);
        float *to = t->image + pixel * filters;
        FOR_VECTORS(filters, {
            vfloat sum = {0};
            for (int j = 0; j < count; j++)
                sum += vload_lanes(sources[j] + i, n);
            vstore_lanes(to + i, sum, n);
        });
    }
}

static tarn_status *run_conv_transpose(step *s) {
    transposer *t = s->state;
    const tensor *x = &s->call.in[0], *y = &s->call.out[0], *bias = call_bias(&s->call);
    int64_t channels = x->shape.dims[1], pixels = shape_span(&x->shape, 2, x->shape.rank);
    int64_t width = t->taps * t->filters, out_pixels = shape_span(&y->shape, 2, y->shape.rank);
    t->columns = scratch_at(s, t->columns_at);
    t->bias = tensor_present(bias) ? bias->data : NULL;
    for (int64_t n = 0; n < x->shape.dims[0]; n++) {
        gemm product = {pixels,
                        width,
                        channels,
                        {TARN_FLOAT32, tensor_at(x, n * pixels * channels), channels, 1},
                        {TARN_FLOAT32, t->weights, width, 1},
                        {TARN_FLOAT32, scratch_at(s, t->columns_at), width, 1},
                        .kernels = t->kernels};
        if (x->layout == LAYOUT_PLAIN)
            product.a = (gemm_matrix){TARN_FLOAT32, product.a.data, 1, pixels};
        gemm_run(&product);
        t->image = (float *)y->data + n * out_pixels * t->filters;
        parallel_for(out_pixels, 2 * t->filters, sum_pixels, t);
    }
    return NULL;
}

static int64_t most_sources(const window_axis *a) {
    return min_i64(a->kernel, ceil_div(window_extent(a), a->stride));
}

static tarn_status *find_sources(region *r, const window_axis *a, int64_t pixel_stride,
                                 int64_t tap_stride, axis_sources *sources) {
    sources->most = most_sources(a);
    NEW(r, sources->counts, (size_t)a->in);
    NEW(r, sources->offsets, (size_t)(a->in * sources->most));
    for (int64_t i = 0; i < a->out; i++) {
        for (int64_t k = 0; k < a->kernel; k++) {
            int64_t o = i * a->stride + k * a->dilation - a->pad_begin;
            if (o >= 0 && o < a->in)
                sources->offsets[o * sources->most + sources->counts[o]++] =
                    i * pixel_stride + k * tap_stride;
        }
    }
    return NULL;
}

static tarn_status *prepare_conv_transpose(prepare_context *context, step *s) {
    const conv_params *p = &((const fold_params *)s->call.params)->conv;
    const tensor *x = &s->call.in[0], *w = &s->call.in[1];
    int64_t taps = window_tap_count(&p->window), filters = w->shape.dims[1];
    int64_t sources = 1;
    for (int a = 0; a < p->window.rank; a++)
        sources *= most_sources(&p->window.axes[a]);
    if (x->type != TARN_FLOAT32 || p->groups != 1 || p->window.rank > MOST_AXES ||
        sources > MOST_TAPS || (filters < FEWEST_FILTERS && w->shape.dims[0] < MANY_CHANNELS) ||
        w->constancy == VARIABLE || w->layout != LAYOUT_PLAIN || step_has_empty_input(s))
        return declined();
    transposer *t;
    NEW(context->memory, t, 1);
    *t = (transposer){.filters = filters, .taps = taps, .kernels = gemm_kernels_for(context)};
    TRY(scratch_reserve(s, shape_span(&x->shape, 2, x->shape.rank), taps * filters, sizeof(float),
                        &t->columns_at));
    int64_t pixel_stride = taps * filters, tap_stride = filters;
    for (int a = MOST_AXES - 1, given = p->window.rank - 1; a >= 0; a--, given--) {
        window_axis axis = given >= 0 ? p->window.axes[given] : window_identity(1);
        TRY(find_sources(context->memory, &axis, pixel_stride, tap_stride, &t->axes[a]));
        t->out[a] = axis.in;
        pixel_stride *= axis.out;
        tap_stride *= axis.kernel;
    }
    blocked_form form = {sizeof(float),
                         (int64_t)tensor_bytes(w),
                         3,
                         {{w->shape.dims[0], filters * taps, {{1, filters * taps}}},
                          {filters, taps, {{1, 1}}},
                          {taps, 1, {{1, filters}}}}};
    TRY(blocked_pack_constant(context, w, &form, &t->weights));
    s->call.out[0].layout = LAYOUT_CHANNELS_LAST;
    s->packed_inputs = INPUT(1);
    s->state = t;
    s->run = run_conv_transpose;
    return NULL;
}

const kernel SIMD(conv_transpose_kernels)[] = {
    {"ConvTranspose", prepare_conv_transpose, KERNEL_PICKS_LAYOUTS},
    {0},
};
