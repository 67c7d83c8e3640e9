#include "graph/ops/math/cast.h"

#include "backends/backend.h"
#include "base/parallel.h"

static void cast_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    convert_numbers(tensor_strip(&c->in[0], begin, 1), tensor_strip(&c->out[0], begin, 1),
                    end - begin, ((const cast_params *)c->params)->rules);
}

static tarn_status *run_cast(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 2, cast_range, &s->call);
    return NULL;
}

static tarn_status *prepare_cast(prepare_context *context, step *s) {
    (void)context;
    const tensor *in = &s->call.in[0];
    tensor *out = &s->call.out[0];
    s->is_view = in->type == out->type;
    if (!s->is_view && (in->type == TARN_STRING || out->type == TARN_STRING))
        return declined();
    out->layout = in->layout;
    s->unaligned_inputs = s->is_view ? 0 : INPUT(0);
    s->run = run_cast;
    return NULL;
}

const kernel reference_cast_kernels[] = {{"cast", prepare_cast, KERNEL_PICKS_LAYOUTS}, {0}};
