/* Prepares a Winograd layer, and transforms its weights. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "base/parallel.h"

typedef struct weight_job {
    const winograd *geometry;
    const float *source;
    float *target;
} weight_job;

static void transform_panels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const weight_job *job = context;
    for (int64_t panel = begin; panel < end; panel++) {
        float *to = job->target + panel * winograd_panel_size(job->geometry);
        (job->geometry->is_sequence ? SIMD(winograd_sequence_weights) : SIMD(winograd_weights))(
            job->geometry, job->source, panel, to);
    }
}

static tarn_status *pack(const packing *p, void *target) {
    const winograd *w = p->context;
    parallel_for(winograd_panels(w), winograd_panel_size(w), transform_panels,
                 &(weight_job){w, p->source->data, target});
    SIMD(winograd_channel_scales)(w, p->source->data, winograd_scales(w, target));
    return NULL;
}

static tarn_status *prepare_winograd(prepare_context *context, step *s) {
    call *c = &s->call;
    winograd chosen, *w;
    if (!SIMD(winograd_choose)(context, c, &chosen))
        return declined();
    NEW(context->memory, w, 1);
    *w = chosen;
    const struct {
        char packer[8];
        int64_t points, filters, channels, taps;
    } key = {"winogr.", w->points, w->filters, w->channels, w->taps};
    size_t bytes = (size_t)(winograd_panels(w) * winograd_panel_size(w) + winograd_filter_size(w)) *
                   sizeof(float);
    /* Outliers are computed from the weights as they are. */
    TRY(weights_align(context->weights, context->memory, &c->in[1]));
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){&c->in[1], &key, sizeof key, bytes, pack, w}, &w->weights));
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    c->in[1].layout = LAYOUT_PLAIN;
    s->state = w;
    s->run = SIMD(run_winograd);
    s->scratch_bytes = SIMD(winograd_scratch_bytes)(w);
    s->detail = w->is_sequence ? "winograd_4" : w->side == 2 ? "winograd_2x2" : "winograd_4x4";
    s->in_place_inputs = call_residual_input(&s->call);
    return NULL;
}

const kernel SIMD(winograd_kernels)[] = {
    {"Conv", prepare_winograd, KERNEL_PICKS_LAYOUTS, .cost = SIMD(winograd_cost)},
    {0},
};
