/* Engine "pool", in whichever layout the input has. */
#include "backends/backend.h"
#include "backends/cpu/pool/pool.h"

static bool wants_indices(const call *c) {
    return tensor_present(call_output(c, 1));
}

static tarn_status *run(step *s) {
    const call *c = &s->call;
    native_pool_run(s->state, c->in[0].data, c->out[0].data,
                    wants_indices(c) ? c->out[1].data : NULL, s->scratch);
    return NULL;
}

static tarn_status *prepare(prepare_context *context, step *s) {
    const tensor *x = &s->call.in[0];
    pool p = pool_in_layout(&((const pool_params *)s->call.params)->pool, x->layout);
    const pool_plan *plan;
    TRY(native_pool_plan(context->memory, context->cpu, &p, x->type, wants_indices(&s->call),
                         &plan));
    step_use_layout(s, x->layout);
    s->state = (void *)plan;
    s->scratch_bytes = native_pool_scratch_bytes(plan);
    s->run = run;
    return NULL;
}

const kernel native_pool_kernels[] = {
    {"pool", prepare, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {0},
};
