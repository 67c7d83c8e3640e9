/* Makes the input of engine "prologue_conv", a block of pixels at a time. */
#include "backends/cpu/support/prologue.h"
#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/product/conv.h"
#include "backends/cpu/simd/spans.h"

/* Some channels of the pixels of one sample. */
typedef struct part {
    const float *x;
    int64_t pixels, width;
    operand scale, shift;
    float *y;
    int64_t pitch;
} part;

static void transform(part p, clamp_bounds bounds) {
    for (; p.pixels; p.pixels--, p.x += p.width, p.y += p.pitch) {
        FOR_VECTORS(p.width, {
            vfloat v = vfma(vload_lanes(p.x + i, n), operand_load(p.scale, i, n),
                            operand_load(p.shift, i, n));
            vstore_lanes(p.y + i, clamp_to(bounds, v), n);
        });
    }
}

static operand operand_or(const tensor *t, int64_t offset, const vfloat *fallback) {
    return tensor_present(t) ? (operand){(const float *)t->data + offset, 1}
                             : (operand){(const float *)fallback, 0};
}

void SIMD(run_prologue)(const call *c, int64_t first, int64_t count, float *to) {
    const prologue_conv_params *params = c->params;
    const unary *activation = &params->activation;
    const tensor *scale = &c->in[params->scale];
    const vfloat one = vsplat(1), zero = vsplat(-0.f);
    int64_t channels = c->in[1].shape.dims[1];
    int64_t per_sample = shape_span(&c->out[0].shape, 2, c->out[0].shape.rank);
    for (int64_t done = 0, pixels; done < count; done += pixels) {
        int64_t pixel = first + done, channel = 0;
        int64_t own_scale = scale->shape.rank > 1 ? pixel / per_sample * channels : 0;
        pixels = min_i64(count - done, per_sample - pixel % per_sample);
        for (int i = 0; channel < channels; i++) {
            const tensor *x = &c->in[prologue_part(params, i)];
            int64_t width = x->shape.dims[1];
            transform((part){(const float *)x->data + pixel * width, pixels, width,
                             operand_or(scale, own_scale + channel, &one),
                             operand_or(&c->in[params->shift], channel, &zero),
                             to + done * channels + channel, channels},
                      clamp_bounds_of(activation));
            channel += width;
        }
    }
    if (!is_clamp(activation))
        SIMD(unary_span)(activation, to, to, count * channels);
}
