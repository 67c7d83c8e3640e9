/* Prepares a direct convolution: its geometry, scratch and weights. */
#include "backends/cpu/simd/product/conv.h"
#include "backends/cpu/simd/product/costs.h"
#include "backends/cpu/simd/product/groups.h"
#include "base/parallel.h"

static tarn_status *prepare_weights(prepare_context *context, step *s, convolution *conv) {
    const tensor *w = &s->call.in[1];
    conv->weight_bytes =
        (size_t)(conv->groups * conv->panels * panel_floats(conv)) * tarn_dtype_size(w->type);
    conv->packs_each_run = w->constancy == VARIABLE;
    if (conv->packs_each_run) {
        s->scratch_bytes += conv->weight_bytes;
        return NULL;
    }
    blocked_form form = weight_form(conv);
    void *packed;
    TRY(conv->method == CONV_SMALL_GROUPS
            ? SIMD(pack_small_groups)(context, w, conv->weight_bytes, &packed)
            : blocked_pack_constant(context, w, &form, &packed));
    s->packed_inputs = INPUT(1);
    conv->weights = packed;
    return NULL;
}

static void describe(const call *c, convolution *conv) {
    const shape *weights = &c->in[1].shape, *out = &c->out[0].shape;
    int64_t groups = ((const conv_params *)c->params)->groups;
    bool depthwise = groups > 1 && weights->dims[1] == 1 && weights->dims[0] == groups;
    conv->method = depthwise             ? CONV_DEPTHWISE
                   : has_small_groups(c) ? CONV_SMALL_GROUPS
                                         : CONV_DIRECT;
    conv->groups = conv->method == CONV_DIRECT ? groups : 1;
    conv->filters = weights->dims[0] / conv->groups;
    conv->channels = weights->dims[1];
    conv->panels = ceil_div(conv->filters, PANEL_WIDTH);
    conv->taps = shape_span(weights, 2, weights->rank);
    conv->pixels = shape_count(out) / out->dims[1];
    conv->weight_type = c->in[1].type;
    conv->has_prologue = op_has_engine(c->op, "prologue_conv");
}

static int64_t block_pixels(const cpu_description *cpu, const convolution *conv,
                            int64_t input_channels) {
    /* Depthwise work is bound by memory, so its block's input and output should stay in L1. */
    if (conv->method == CONV_DEPTHWISE)
        return 4 * TILE_ROWS;
    int64_t shares = SIMD(pixel_shares)(conv->pixels, conv->taps * conv->channels, conv->filters);
    /* Neighbouring patches share most of their input. */
    return SIMD(block_height)(cpu, conv->pixels, input_channels * min_i64(conv->taps, 2), shares);
}

static void lay_out_scratch(convolution *conv, int64_t input_channels) {
    int64_t listed = conv->block_pixels * conv->patches.runs * (int64_t)sizeof(float *);
    int64_t copied_per_pixel = conv->has_prologue ? input_channels : patches_spill(&conv->patches);
    int64_t copied = conv->block_pixels * copied_per_pixel * (int64_t)sizeof(float);
    conv->list_bytes = (size_t)round_up(listed, MEMORY_ALIGNMENT);
    conv->panel_at = conv->list_bytes + (size_t)round_up(copied, MEMORY_ALIGNMENT);
    int64_t widened =
        conv->weight_type == TARN_FLOAT32 ? 0 : panel_floats(conv) * (int64_t)sizeof(float);
    conv->thread_bytes = conv->panel_at + (size_t)round_up(widened, MEMORY_ALIGNMENT);
}

static void offer_bands(const cpu_description *cpu, step *s, convolution *conv) {
    const shape *out = &s->call.out->shape;
    /* Weights that leave the cache are read again for each band. */
    bool heavy = (int64_t)conv->weight_bytes > cpu->l2 / 4;
    int64_t pixels = heavy ? conv->block_pixels : 8 * TILE_ROWS;
    conv->bands = (banding){SIMD(convolve_band),
                            ((const conv_params *)s->call.params)->window.axes[0],
                            .unit = 1,
                            .least = ceil_div(pixels, shape_span(out, 3, out->rank)),
                            .scratch_bytes = conv->thread_bytes,
                            .needs_whole_input = conv->has_prologue};
    s->bands = conv->packs_each_run ? NULL : &conv->bands;
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    const conv_params *params = s->call.params;
    if (s->call.in[0].type != TARN_FLOAT32 || step_has_empty_input(s))
        return declined();
    convolution *conv;
    NEW(context->memory, conv, 1);
    describe(&s->call, conv);
    int64_t input_channels = conv->channels * params->groups;
    conv->patches = (patches){.runs = 1, .taps_per_run = 1};
    if (!conv->has_prologue)
        TRY(patches_plan(context->memory, params, input_channels, &conv->patches));
    conv->block_pixels = block_pixels(context->cpu, conv, input_channels);
    conv->most_depth = SIMD(panel_depth)(context->cpu);
    lay_out_scratch(conv, input_channels);
    s->scratch_bytes = (size_t)parallel_threads() * conv->thread_bytes;
    TRY(prepare_weights(context, s, conv));
    offer_bands(context->cpu, s, conv);
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->call.in[1].layout = LAYOUT_PLAIN;
    s->in_place_inputs = call_residual_input(&s->call);
    s->detail =
        (const char *[]){"conv:direct", "conv:depthwise", "conv:small_groups"}[conv->method];
    s->state = conv;
    s->run = SIMD(run_conv);
    return NULL;
}

const kernel SIMD(direct_conv_kernels)[] = {
    {"Conv", prepare_conv, KERNEL_PICKS_LAYOUTS, .cost = SIMD(direct_conv_cost)},
    {"narrow_conv", prepare_conv, KERNEL_PICKS_LAYOUTS},
    {"prologue_conv", prepare_conv, KERNEL_PICKS_LAYOUTS},
    {0},
};
