/* ConvTranspose, as a matrix product followed by Col2Im. */
#include "backends/cpu/support/columns.h"
#include "backends/cpu/support/gemm.h"
#include "backends/cpu/support/scratch.h"
#include "graph/ops/nn/conv_variants.h"

typedef struct transposer {
    folder folder;
    size_t columns_at;
    gemm_kernels kernels;
} transposer;

static tarn_status *run_conv_transpose(step *s) {
    transposer *t = s->state;
    folder *f = &t->folder;
    const tensor *x = &s->call.in[0], *w = &s->call.in[1], *bias = call_bias(&s->call);
    int64_t groups = ((const fold_params *)s->call.params)->conv.groups;
    int64_t channels = x->shape.dims[1] / groups, filters = w->shape.dims[1];
    int64_t rows = filters * f->taps;
    f->step = s;
    f->columns.data = scratch_at(s, t->columns_at);
    f->bias = tensor_present(bias) ? bias : NULL;
    for (int64_t i = 0; i < x->shape.dims[0] * groups; i++) {
        gemm_run(&(gemm){rows, f->blocks, channels,
                         .a = {w->type, tensor_at(w, i % groups * channels * rows), 1, rows},
                         .b = {x->type, tensor_at(x, i * channels * f->blocks), f->blocks, 1},
                         .c = {f->columns.type, f->columns.data, f->blocks, 1},
                         .kernels = t->kernels});
        f->first_plane = i * filters;
        fold_columns(f, filters);
    }
    return NULL;
}

static tarn_status *prepare_conv_transpose(prepare_context *context, step *s) {
    transposer *t;
    NEW(context->memory, t, 1);
    folder *f = &t->folder;
    TRY(folder_prepare(s, f));
    f->columns.type = gemm_work_type(s->call.in[0].type);
    t->kernels = gemm_kernels_for(context);
    s->state = t;
    s->run = run_conv_transpose;
    return scratch_reserve(s, s->call.in[1].shape.dims[1] * f->taps, f->blocks,
                           tarn_dtype_size(f->columns.type), &t->columns_at);
}

const kernel reference_conv_transpose_kernels[] = {{"ConvTranspose", prepare_conv_transpose}, {0}};
