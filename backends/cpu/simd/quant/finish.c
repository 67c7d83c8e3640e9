#include "backends/cpu/simd/quant/finish.h"

#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/spans.h"

#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

output_rule SIMD(output_rule_of)(const product_operands *o, int64_t pitch) {
    output_rule rule = {*o,
                        (float)scale_at(o->a.scale, 0),
                        (float)scale_at(o->b.scale, 0),
                        (float)scale_at(o->y.scale, 0),
                        (int32_t)per_filter(o->b.zero, 0),
                        tensor_count(o->b.scale) > 1,
                        tensor_count(o->b.zero) > 1,
                        .pitch = pitch};
    clamp_bounds bounds = clamp_bounds_of(o->activation);
    rule.range = byte_range_of(o->y.data->type, (int)per_filter(o->y.zero, 0));
    if (o->activation->function != UNARY_None)
        rule.range = byte_range_within(rule.range, bounds.low[0], bounds.high[0], rule.y_scale);
    return rule;
}

/* Of 32-bit elements. An operand that is not present gives zeros. */
INLINE vfloat columns_of(const tensor *t, int64_t line, int64_t lanes) {
    return tensor_present(t) ? vload_lanes((const float *)t->data + line, lanes) : (vfloat){0};
}

INLINE vfloat b_scales(const output_rule *rule, int64_t line, int64_t lanes) {
    const tensor *t = rule->operands.b.scale;
    if (!rule->has_b_scales)
        return vsplat(rule->b_scale);
    return t->type == TARN_FLOAT32 ? columns_of(t, line, lanes)
                                   : load_halves(t->type, tensor_at(t, line), lanes);
}

INLINE vint b_zeros(const output_rule *rule, int64_t line, int64_t lanes) {
    const tensor *t = rule->operands.b.zero;
    if (!rule->has_b_zeros)
        return (vint){0} + rule->b_zero;
    const uint8_t *zeros = (const uint8_t *)t->data + line;
    vint bytes = lanes == LANES ? load_bytes(zeros, LANES) : load_bytes(zeros, lanes);
    return (bytes ^ sign_flip(t->type)) - sign_flip(t->type);
}

INLINE void fill_vector(const raw_terms *raw, int64_t line, int v, int64_t lanes, column_rule *c) {
    const output_rule *rule = c->rule;
    const product_operands *o = &rule->operands;
    vint zero = raw->has_b_zero ? b_zeros(rule, line, lanes) - raw->centre : (vint){0};
    c->b_zero[v] = zero &= vlane_numbers() < (int32_t)lanes;
    vuint weights = (vuint)raw->column_sums->v[v];
    if (vany(zero != 0)) {
        c->needs_row_sums = true;
        weights -= (vuint)zero * (uint32_t)raw->depth;
    }
    c->start.v[v] =
        (vint)((vuint)columns_of(o->bias, line, lanes) - weights * (uint32_t)raw->a_zero);
    c->scale[v] = rule->a_scale * b_scales(rule, line, lanes);
    c->bias[v] = columns_of(o->real_bias, line, lanes);
    if (rule->y_scale != 1) {
        c->scale[v] /= rule->y_scale;
        if (tensor_present(o->real_bias))
            c->bias[v] /= rule->y_scale;
    }
}

void SIMD(column_rule_of)(const output_rule *rule, const raw_terms *raw, int64_t line,
                          int64_t width, column_rule *c) {
    c->rule = rule;
    c->width = width;
    c->needs_row_sums = false;
    for (int v = 0; v < PANEL_VECTORS; v++, line += LANES, width -= LANES) {
        if (width >= LANES) {
            fill_vector(raw, line, v, LANES, c);
        } else if (width > 0) {
            fill_vector(raw, line, v, width, c);
        } else {
            c->start.v[v] = c->b_zero[v] = (vint){0};
            c->scale[v] = c->bias[v] = (vfloat){0};
        }
    }
}

void SIMD(take_off_b_zeros)(const column_rule *c, const int32_t *row_sums, int64_t height,
                            panel_row *sums) {
    for (int64_t r = 0; r < height; r++)
        EACH_VECTOR sums[r].v[v] =
            (vint)((vuint)sums[r].v[v] - (vuint)c->b_zero[v] * (uint32_t)row_sums[r]);
}

INLINE vfloat scaled(const column_rule *c, const panel_row *sums, int v) {
    return vfma(vto_float(sums->v[v]), c->scale[v], c->bias[v]);
}

/* Four vectors are rounded at a time, from as many rows as that takes. */
INLINE void finish_bytes(const column_rule *shared, const panel_row *sums, int64_t height,
                         uint8_t *y, const int vectors, const bool whole) {
    const int together = 4 / vectors;
    const column_rule c = *shared;
    const byte_rounder rounder = byte_rounder_of(c.rule->range);
    const int64_t pitch = c.rule->pitch, width = vectors * LANES;
    for (int64_t r = 0; r < height; r += together, y += together * pitch) {
        vfloat four[4];
        UNROLLED for (int i = 0; i < 4; i++) four[i] =
            scaled(&c, sums + min_i64(r + i / vectors, height - 1), i % vectors);
        vbytes bytes = round_to_bytes(&rounder, four);
        UNROLLED for (int i = 0; i < together; i++) {
            if (r + i < height)
                copy_few(y + i * pitch, (const char *)&bytes + i * width,
                         whole ? width : c.width & (width - 1));
        }
    }
}

INLINE void finish_words(const column_rule *shared, const panel_row *sums, int64_t height,
                         int64_t at, const bool whole) {
    const column_rule c = *shared;
    const product_operands *o = &c.rule->operands;
    const clamp_bounds bounds = clamp_bounds_of(o->activation);
    const float *residual = o->residual->data;
    const bool real = o->y.data->type == TARN_FLOAT32;
    float *y = o->y.data->data;
    for (int64_t r = 0, pitch = c.rule->pitch; r < height; r++, at += pitch) {
        EACH_VECTOR {
            int64_t lanes = whole ? LANES : min_i64(LANES, c.width - v * LANES);
            if (lanes <= 0)
                break;
            vfloat result = scaled(&c, sums + r, v);
            if (residual)
                result += vload_lanes(residual + at + v * LANES, lanes);
            result = real ? clamp_to(bounds, result) : (vfloat)sums[r].v[v];
            vstore_lanes(y + at + v * LANES, result, lanes);
        }
    }
}

void SIMD(finish_rows)(const column_rule *c, const panel_row *sums, int64_t height, int64_t at) {
    const tensor *y = c->rule->operands.y.data;
    bool bytes = dtype_in(y->type, TYPES_BYTE), whole = c->width == PANEL_WIDTH;
    UNROLLED for (int vectors = 1; vectors <= PANEL_VECTORS; vectors *= 2) {
        if (!bytes || vectors != vectors_for(c->width))
            continue;
        if (c->width == vectors * LANES)
            finish_bytes(c, sums, height, (uint8_t *)y->data + at, vectors, true);
        else
            finish_bytes(c, sums, height, (uint8_t *)y->data + at, vectors, false);
    }
    if (!bytes && whole)
        finish_words(c, sums, height, at, true);
    else if (!bytes)
        finish_words(c, sums, height, at, false);
}

void SIMD(activate_rows)(const output_rule *rule, int64_t height, int64_t width, int64_t at) {
    const product_operands *o = &rule->operands;
    int64_t spans = width == rule->pitch ? 1 : height;
    for (int64_t r = 0; !is_clamp(o->activation) && r < spans; r++) {
        float *y = (float *)o->y.data->data + at + r * rule->pitch;
        SIMD(unary_span)(o->activation, y, y, width * height / spans);
    }
}
