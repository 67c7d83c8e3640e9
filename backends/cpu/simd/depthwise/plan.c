/* Which convolutions the depthwise kernel takes, and their weights. */
#include "backends/cpu/simd/depthwise/depthwise.h"

static tarn_status *pack(const packing *p, void *target) {
    const depthwise *layer = p->context;
    float *to = target;
    for (int64_t vector = 0; vector * LANES < layer->channels; vector++) {
        int64_t first = first_channel(layer->channels, vector) * layer->taps;
        for (int64_t i = 0; i < layer->taps * LANES; i++)
            memcpy(to++, tensor_at(p->source, first + i % LANES * layer->taps + i / LANES),
                   sizeof *to);
    }
    return NULL;
}

static bool is_eligible(const step *s, const depthwise *layer, const window_axis *last) {
    const tensor *weights = &s->call.in[1];
    bool one_filter_each = weights->shape.dims[0] == layer->channels && weights->shape.dims[1] == 1;
    return weights->type == TARN_FLOAT32 && weights->constancy != VARIABLE && one_filter_each &&
           !step_has_empty_input(s) && layer->channels >= LANES && layer->sum &&
           layer->taps <= MOST_LINES * last->kernel &&
           max_i64(last->pad_begin, last->pad_end) <= last->kernel && !s->call.fused.residual;
}

static tarn_status *prepare_depthwise(prepare_context *context, step *s) {
    const conv_params *p = s->call.params;
    const tensor *w = &s->call.in[1];
    const window_axis *last = &p->window.axes[p->window.rank - 1];
    depthwise planned = {.window = &p->window,
                         .channels = p->groups,
                         .taps = shape_span(&w->shape, 2, w->shape.rank),
                         .sum = SIMD(stretch_kernel_for)(last)},
              *layer;
    if (!is_eligible(s, &planned, last))
        return declined();
    NEW(context->memory, layer, 1);
    *layer = planned;
    const int64_t format[] = {'d', LANES, layer->channels, layer->taps};
    size_t bytes = (size_t)(round_up(layer->channels, LANES) * layer->taps) * sizeof(float);
    void *packed;
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){w, format, sizeof format, bytes, pack, layer}, &packed));
    layer->weights = packed;
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->packed_inputs = INPUT(1);
    layer->bands = (banding){SIMD(depthwise_band), p->window.axes[0], .unit = 1, .least = 1};
    s->bands = p->window.rank > 1 ? &layer->bands : NULL;
    s->detail = "conv:depthwise_lines";
    s->state = layer;
    s->run = SIMD(run_depthwise);
    return NULL;
}

const kernel SIMD(depthwise_kernels)[] = {
    {"Conv", prepare_depthwise, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {0},
};
