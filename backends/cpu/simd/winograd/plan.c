/* Prepares a Winograd layer. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "backends/cpu/support/blocked.h"
#include "base/parallel.h"

static tarn_status *find_scales(const packing *p, void *target) {
    SIMD(winograd_channel_scales)(p->context, p->source->data, target);
    return NULL;
}

static tarn_status *pack_filters(prepare_context *context, const tensor *filters, winograd *w) {
    const int64_t key[] = {(intptr_t)find_scales, w->filters, w->channels, w->taps};
    size_t scale_bytes = (size_t)winograd_filter_size(w) * sizeof(float);
    void *scales, *packed;
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){filters, key, sizeof key, scale_bytes, find_scales, w}, &scales));
    int64_t piece = round_up(w->channels, LANES) * PANEL_FILTERS, panel = winograd_panel_size(w);
    const blocked_form form = {
        sizeof(float),
        winograd_panels(w) * panel * (int64_t)sizeof(float),
        3,
        {{w->filters, winograd_filter_size(w), {{PANEL_FILTERS, panel}, {1, 1}}},
         {w->channels, w->taps, {{LANES, LANES * PANEL_FILTERS}, {1, PANEL_FILTERS}}},
         {w->taps, 1, {{w->term_taps, piece}, {1, winograd_tap_size(w)}}}}};
    TRY(blocked_pack_constant(context, filters, &form, &packed));
    w->scales = scales;
    w->weights = packed;
    return NULL;
}

static tarn_status *prepare_winograd(prepare_context *context, step *s) {
    call *c = &s->call;
    winograd chosen, *w;
    if (!SIMD(winograd_choose)(context, c, &chosen))
        return declined();
    NEW(context->memory, w, 1);
    *w = chosen;
    TRY(pack_filters(context, &c->in[1], w));
    s->packed_inputs = INPUT(1);
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    c->in[1].layout = LAYOUT_PLAIN;
    s->state = w;
    s->run = SIMD(run_winograd);
    s->scratch_bytes = SIMD(winograd_scratch_bytes)(w, parallel_threads());
    int64_t rows = max_i64(w->block_tiles / w->grid.dims[COLUMN], 1);
    w->bands = (banding){SIMD(winograd_band), w->height, w->side, rows * w->side,
                         SIMD(winograd_scratch_bytes)(w, 1)};
    s->bands = c->in[0].shape.rank == 4 && w->height.dilation == 1 ? &w->bands : NULL;
    s->detail = w->is_sequence ? "winograd_4" : w->side == 2 ? "winograd_2x2" : "winograd_4x4";
    s->in_place_inputs = call_residual_input(&s->call);
    return NULL;
}

const kernel SIMD(winograd_kernels)[] = {
    {"Conv", prepare_winograd, KERNEL_PICKS_LAYOUTS, .cost = SIMD(winograd_cost)},
    {0},
};
