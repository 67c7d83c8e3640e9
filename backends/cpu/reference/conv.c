/* Convolution over any number of axes in double precision, a piece of an output row at a time. */
#include "graph/ops/nn/conv.h"

#include "backends/backend.h"
#include "backends/cpu/reference/epilogue.h"
#include "base/parallel.h"

typedef struct convolution {
    const call *call;
    const conv_params *params;
    const double *x, *w;
    int64_t plane, window; /* elements of one channel of the input, and of a filter */
} convolution;

/* Outputs [begin, end) along the last axis. */
typedef struct piece {
    int64_t begin, end;
    double sums[NUMBER_BLOCK];
} piece;

/* Adds one row of a filter over one row of the input, in all channels of the group. */
static void add_row(const convolution *c, const double *x, const double *w, piece *p) {
    const window_axis *a = &c->params->window.axes[c->params->window.rank - 1];
    int64_t channels = c->call->in[1].shape.dims[1], stride = a->stride;
    for (int64_t j = 0; j < a->kernel; j++) {
        int64_t shift = j * a->dilation - a->pad_begin;
        int64_t begin = max_i64(p->begin, ceil_div(-shift, stride));
        int64_t count = min_i64(p->end, ceil_div(a->in - shift, stride)) - begin;
        for (int64_t k = 0; count > 0 && k < channels; k++) {
            const double *from = x + k * c->plane + (begin * stride + shift);
            double *to = p->sums + (begin - p->begin), weight = w[k * c->window + j];
#pragma omp simd
            for (int64_t i = 0; i < count; i++)
                to[i] += weight * from[i * stride];
        }
    }
}

/* `row` is the output's position along the spatial axes before the last. */
static void add_window(const convolution *c, const double *x, const double *w, const int64_t *row,
                       piece *p) {
    const window_axis *axes = c->params->window.axes;
    int outer = c->params->window.rank - 1;
    taps real[MAX_RANK];
    int64_t counts[MAX_RANK] = {0}, tap[MAX_RANK] = {0};
    for (int a = 0; a < outer; a++) {
        real[a] = window_taps(&axes[a], row[a]);
        counts[a] = real[a].count;
        if (!counts[a])
            return;
    }
    do {
        int64_t x_at = 0, w_at = 0;
        for (int a = 0; a < outer; a++) {
            x_at = (x_at + real[a].first + tap[a] * axes[a].dilation) * axes[a + 1].in;
            w_at = (w_at + real[a].skipped + tap[a]) * axes[a + 1].kernel;
        }
        add_row(c, x + x_at, w + w_at, p);
    } while (next_index(tap, counts, outer));
}

static void convolve_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const convolution *c = context;
    const tensor *in = c->call->in, *bias = call_bias(c->call);
    const shape *y = &c->call->out[0].shape;
    int64_t width = y->dims[y->rank - 1], channels = in[1].shape.dims[1], index[MAX_RANK] = {0};
    for (int64_t row = begin; row < end; row++) {
        unravel_index(row, y->dims, y->rank - 1, index);
        int64_t filter = index[1], group = filter / (y->dims[1] / c->params->groups);
        const double *x = c->x + (index[0] * c->params->groups + group) * channels * c->plane;
        double start = tensor_present(bias) ? tensor_real(bias, filter) : 0;
        piece p;
        for (p.begin = 0; p.begin < width; p.begin = p.end) {
            p.end = min_i64(width, p.begin + NUMBER_BLOCK);
            for (int64_t i = 0; i < p.end - p.begin; i++)
                p.sums[i] = start;
            if (channels)
                add_window(c, x, c->w + filter * channels * c->window, index + 2, &p);
            reference_epilogue(c->call, row * width + p.begin, p.sums, p.end - p.begin);
        }
    }
}

static tarn_status *run_conv(step *s) {
    const tensor *x = &s->call.in[0], *w = &s->call.in[1];
    const shape *y = &s->call.out[0].shape;
    double *wide_x = s->scratch, *wide_w = wide_x + tensor_count(x);
    load_reals(tensor_strip(x, 0, 1), wide_x, tensor_count(x));
    load_reals(tensor_strip(w, 0, 1), wide_w, tensor_count(w));
    convolution c = {&s->call,
                     s->call.params,
                     wide_x,
                     wide_w,
                     shape_span(&x->shape, 2, y->rank),
                     shape_span(&w->shape, 2, y->rank)};
    int64_t cost = min_i64(y->dims[y->rank - 1], NUMBER_BLOCK) * shape_span(&w->shape, 1, y->rank);
    parallel_for(shape_span(y, 0, y->rank - 1), cost, convolve_rows, &c);
    return NULL;
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    (void)context;
    int64_t elements = tensor_count(&s->call.in[0]) + tensor_count(&s->call.in[1]);
    s->scratch_bytes = (size_t)max_i64(elements, 1) * sizeof(double);
    s->unaligned_inputs = UINT32_MAX;
    s->run = run_conv;
    return NULL;
}

const kernel reference_conv_kernels[] = {
    {"Conv", prepare_conv},
    {0},
};
