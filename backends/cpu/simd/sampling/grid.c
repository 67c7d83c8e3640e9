/* float32 GridSample in up to three dimensions, channels-last. */
#include "backends/backend.h"
#include "backends/cpu/simd/sampling/blend.h"
#include "backends/cpu/support/grid_taps.h"
#include "base/parallel.h"

enum { MOST_AXES = 3 };

INLINE int64_t taps_for(const grid_params *p, float normalised, int64_t length, int64_t stride,
                        weighted *taps) {
    if (p->mode == SAMPLE_LINEAR)
        return linear_taps(grid_padded(p, grid_position(p, normalised, length), length), length,
                           stride, taps);
    axis_taps t = grid_taps(p, normalised, length);
    for (int i = 0; i < t.count; i++)
        taps[i] = (weighted){t.taps[i].offset * stride, (float)t.taps[i].weight};
    return t.count;
}

static void sample_points(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const grid_params p = *(const grid_params *)c->params;
    const tensor *x = &c->in[0], *y = &c->out[0];
    int last = x->shape.rank - 1, axes = last - 1;
    const int64_t *dims = x->shape.dims;
    int64_t strides[MAX_RANK], points = shape_span(&y->shape, 2, last + 1), channels = dims[1];
    tensor_strides(x, strides);
    weighted rows[16] = {{0, 1}}, columns[4], planes[4];
    while (begin < end) {
        const float *image = (const float *)x->data + begin / points * strides[0];
        for (int64_t stop = min_i64(round_up(begin + 1, points), end); begin < stop; begin++) {
            /* The grid lists the innermost axis first. */
            const float *at = (const float *)c->in[1].data + begin * axes;
            footprint f = {rows, columns, 1, taps_for(&p, at[0], dims[last], channels, columns)};
            if (axes > 1)
                f.row_count = taps_for(&p, at[1], dims[last - 1], strides[last - 1], rows);
            if (axes > 2)
                f.row_count = extend_taps(rows, f.row_count, planes,
                                          taps_for(&p, at[2], dims[2], strides[2], planes));
            blend(&f, image, channels, (float *)y->data + begin * channels);
        }
    }
}

static tarn_status *run_grid_sample(step *s) {
    const tensor *y = &s->call.out[0];
    parallel_for(tensor_count(y) / y->shape.dims[1], 2 * y->shape.dims[1] + 64, sample_points,
                 &s->call);
    return NULL;
}

static tarn_status *prepare_grid_sample(prepare_context *context, step *s) {
    (void)context;
    const tensor *x = s->call.in;
    if (x->type != TARN_FLOAT32 || s->call.in[1].type != TARN_FLOAT32 ||
        x->shape.rank > MOST_AXES + 2 || step_has_empty_input(s))
        return declined();
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->run = run_grid_sample;
    return NULL;
}

const kernel SIMD(grid_kernels)[] = {{"GridSample", prepare_grid_sample, KERNEL_PICKS_LAYOUTS},
                                     {0}};
