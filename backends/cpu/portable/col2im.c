#include "backends/cpu/support/columns.h"

static tarn_status *run_col2im(step *s) {
    folder *f = s->state;
    f->step = s;
    f->columns = s->call.in[0];
    fold_columns(f, shape_span(&s->call.out[0].shape, 0, 2));
    return NULL;
}

static tarn_status *prepare_col2im(prepare_context *context, step *s) {
    folder *f;
    NEW(context->memory, f, 1);
    s->state = f;
    s->run = run_col2im;
    return folder_prepare(s, f);
}

const kernel portable_col2im_kernels[] = {{"Col2Im", prepare_col2im}, {0}};
