/* GridSample, in its input's layout. */
#include "graph/ops/nn/grid.h"

#include "backends/cpu/support/grid_taps.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

static int64_t most_taps(const call *c) {
    sample_mode mode = ((const grid_params *)c->params)->mode;
    int bits = mode == SAMPLE_CUBIC ? 2 : mode == SAMPLE_LINEAR;
    return (int64_t)1 << bits * (c->in[0].shape.rank - 2);
}

static void sample_points(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const grid_params *p = s->call.params;
    const tensor *x = &s->call.in[0], *grid = &s->call.in[1], *y = &s->call.out[0];
    int rank = x->shape.rank, axes = rank - 2;
    int64_t in[MAX_RANK], out[MAX_RANK], points = shape_span(&y->shape, 2, rank);
    tensor_strides(x, in);
    tensor_strides(y, out);
    bool copies = p->mode == SAMPLE_NEAREST && x->type != TARN_FLOAT32;
    for (int64_t i = begin; i < end; i++) {
        stencil point = stencil_start((stencil_tap *)s->scratch + thread * most_taps(&s->call));
        /* The grid lists the innermost axis first. */
        for (int k = 0; k < axes; k++) {
            int a = rank - 1 - k;
            axis_taps t = grid_taps(p, element_get(grid, i * axes + k), x->shape.dims[a]);
            stencil_extend(&point, &t, in[a]);
        }
        int64_t from = i / points * in[0], to = i / points * out[0] + i % points * out[rank - 1];
        for (int64_t c = 0; c < x->shape.dims[1]; c++, from += in[1], to += out[1]) {
            if (copies && point.count)
                memcpy(tensor_at(y, to), tensor_at(x, from + point.taps[0].offset),
                       tarn_dtype_size(x->type));
            else
                element_put(y, to, stencil_apply(&point, x, from));
        }
    }
}

static tarn_status *run_grid_sample(step *s) {
    const tensor *y = &s->call.out[0];
    parallel_for(tensor_count(y) / y->shape.dims[1], (y->shape.dims[1] + 8) * most_taps(&s->call),
                 sample_points, s);
    return NULL;
}

static tarn_status *prepare_grid_sample(prepare_context *context, step *s) {
    (void)context;
    size_t at_start;
    step_use_layout(s, s->call.in[0].layout);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->run = run_grid_sample;
    return scratch_reserve(s, parallel_threads(), most_taps(&s->call), sizeof(stencil_tap),
                           &at_start);
}

const kernel reference_grid_kernels[] = {
    {"GridSample", prepare_grid_sample, KERNEL_PICKS_LAYOUTS},
    {0},
};
