#include "graph/ops/generate.h"

#include "backends/backend.h"
#include "backends/cpu/copy.h"

static tarn_status *run_shape(step *s) {
    const shape_params *p = s->call.params;
    store_integers(tensor_strip(&s->call.out[0], 0, 1), s->call.in[0].shape.dims + p->start,
                   p->end - p->start);
    return NULL;
}

static tarn_status *run_size(step *s) {
    *(int64_t *)s->call.out[0].data = tensor_count(&s->call.in[0]);
    return NULL;
}

static tarn_status *run_fill(step *s) {
    fill_tensor(&s->call.out[0], ((const fill_params *)s->call.params)->value.data);
    return NULL;
}

const kernel reference_generate_kernels[] = {
    {"Shape", .run = run_shape},
    {"Size", .run = run_size},
    {"ConstantOfShape", .run = run_fill},
    {0},
};
