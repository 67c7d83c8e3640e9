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

static void run_band(const void *state, const band *b) {
    native_pool_run_band(state, b->call->in->data, b->call->out->data, b->sample, b->begin, b->end,
                         b->scratch);
}

static tarn_status *offer_bands(region *memory, step *s, const window_axis *lines) {
    size_t bytes = native_pool_band_bytes(s->state, lines);
    if (s->call.in->layout != LAYOUT_CHANNELS_LAST || window_is_identity(lines) || !bytes)
        return NULL;
    banding *bands;
    NEW(memory, bands, 1);
    *bands = (banding){run_band, *lines, .unit = 1, .least = 1, .scratch_bytes = bytes};
    s->bands = bands;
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
    return window_is_identity(p.axes) ? offer_bands(context->memory, s, &p.axes[1]) : NULL;
}

static double cost(const prepare_context *context, const call *c) {
    (void)context;
    return native_pool_cost(&((const pool_params *)c->params)->pool);
}

const kernel native_pool_kernels[] = {
    {"pool", prepare, KERNEL_PICKS_LAYOUTS, .cost = cost},
    {0},
};
