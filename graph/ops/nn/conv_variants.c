#include "graph/ops/nn/conv_variants.h"

static tarn_status *parse_conv_transpose(parser *p, void *params) {
    fold_params *f = params;
    f->output_padding = attr_list(p, "output_padding");
    f->output_shape = attr_list(p, "output_shape");
    return parse_conv(p, &f->conv);
}

/* Sets the output's length and the pads of spatial axis `a`, whose `out` is the input's length. */
static tarn_status *resolve_transposed_axis(fold_params *p, int a) {
    window *w = &p->conv.window;
    window_axis *axis = &w->axes[a];
    int64_t extra = p->output_padding.count ? p->output_padding.values[a] : 0;
    REQUIRE(extra >= 0 && extra < max_i64(axis->stride, axis->dilation),
            "output_padding holds %" PRId64 "; it must be from 0 to below the stride or dilation",
            extra);
    bool overflow = false;
    int64_t stretched = checked_mul(axis->out, axis->stride, &overflow);
    if (overflow || stretched > (int64_t)1 << 60)
        return fail(TARN_LIMIT_EXCEEDED, "sizes overflow: the input times strides is past 2^60");
    int64_t full = stretched - axis->stride + window_extent(axis) + extra;
    if (p->output_shape.count || w->auto_pad == PAD_SAME_UPPER || w->auto_pad == PAD_SAME_LOWER) {
        const small_list *given = &p->output_shape;
        axis->in = given->count ? given->values[given->count - w->rank + a] : stretched;
        REQUIRE(axis->in >= 0, "output_shape holds %" PRId64 "; it must not be negative", axis->in);
        int64_t total = max_i64(full - axis->in, 0);
        axis->pad_begin = w->auto_pad == PAD_SAME_UPPER ? total / 2 : total - total / 2;
        return NULL;
    }
    if (w->auto_pad == PAD_VALID)
        axis->pad_begin = axis->pad_end = 0;
    axis->in = full - axis->pad_begin - axis->pad_end;
    REQUIRE(axis->in >= 0, "the output size is negative: pads removes more than all of axis %d",
            a + 2);
    return NULL;
}

static tarn_status *infer_conv_transpose(call *c) {
    fold_params *p = c->params;
    window *win = &p->conv.window;
    const tensor *x = &c->in[0], *w = &c->in[1];
    TRY(expect_same_type(w, "the weight", x));
    TRY(expect_same_type(call_bias(c), "the bias", x));
    TRY(window_match_input(win, x));
    TRY(expect_rank(w, "the weight", x->shape.rank, x->shape.rank));
    bool overflow = false;
    int64_t filters = checked_mul(w->shape.dims[1], p->conv.groups, &overflow);
    REQUIRE(!overflow && w->shape.dims[0] == x->shape.dims[1] &&
                x->shape.dims[1] % p->conv.groups == 0,
            "the weight has shape %s, which does not fit %" PRId64
            " input channels with group %" PRId64,
            shape_format(&w->shape).text, x->shape.dims[1], p->conv.groups);
    int padded = p->output_padding.count, given = p->output_shape.count;
    REQUIRE(!padded || padded == win->rank, "output_padding has %d values; expected %d", padded,
            win->rank);
    /* Some exporters put the batch and the channels in front. */
    REQUIRE(!given || given == win->rank || given == win->rank + 2,
            "output_shape has %d values; expected %d", given, win->rank);
    c->out[0].shape.dims[1] = filters;
    for (int a = 0; a < win->rank; a++) {
        window_axis *axis = &win->axes[a];
        TRY(window_take_kernel(win, a, w));
        axis->out = x->shape.dims[a + 2];
        TRY(resolve_transposed_axis(p, a));
        c->out[0].shape.dims[a + 2] = axis->in;
    }
    return expect_vector(call_bias(c), "the bias", filters);
}

static tarn_status *parse_col2im(parser *p, void *params) {
    window *w = &((fold_params *)params)->conv.window;
    TRY(parse_window(p, w));
    REQUIRE(!w->has_kernel && !w->auto_pad, "it takes neither kernel_shape nor auto_pad");
    return NULL;
}

static tarn_status *infer_col2im(call *c) {
    window *w = &((fold_params *)c->params)->conv.window;
    const shape *in = &c->in[0].shape;
    shape image, block;
    TRY(expect_rank(&c->in[0], "the input", 3, 3));
    TRY(read_shape(&c->in[1], "image_shape", &image));
    TRY(read_shape(&c->in[2], "block_shape", &block));
    TRY(check_rank(image.rank + 2));
    REQUIRE(image.rank && block.rank == image.rank && (!w->rank || w->rank == image.rank),
            "image_shape, block_shape and the attributes disagree on the number of spatial axes");
    w->rank = image.rank;
    shape *out = &c->out[0].shape;
    out->rank = image.rank + 2;
    bool overflow = false;
    int64_t blocks = 1;
    for (int a = 0; a < w->rank; a++) {
        REQUIRE(block.dims[a] > 0, "block_shape holds 0; it must be positive");
        w->axes[a].kernel = block.dims[a];
        TRY(window_check(&w->axes[a]));
        TRY(window_resolve(&w->axes[a], image.dims[a], PAD_EXPLICIT, false));
        blocks = checked_mul(blocks, w->axes[a].out, &overflow);
        out->dims[a + 2] = image.dims[a];
    }
    REQUIRE(!overflow && in->dims[2] == blocks && in->dims[1] % shape_count(&block) == 0,
            "the input has shape %s, which does not fit blocks of %s in an image of %s",
            shape_format(in).text, shape_format(&block).text, shape_format(&image).text);
    out->dims[1] = in->dims[1] / shape_count(&block);
    return NULL;
}

static tarn_status *parse_deform(parser *p, void *params) {
    deform_params *d = params;
    d->offset_groups = attr_int(p, "offset_group", 1);
    TRY(parse_conv(p, &d->conv));
    REQUIRE(d->offset_groups > 0, "offset_group is %" PRId64 "; it must be positive",
            d->offset_groups);
    return NULL;
}

static tarn_status *infer_deform(call *c) {
    static const char *const names[] = {"the input", "the weight", "offset", "the bias", "mask"};
    deform_params *p = c->params;
    for (size_t i = 1; i < COUNT_OF(names); i++)
        TRY(expect_same_type(&c->in[i], names[i], &c->in[0]));
    TRY(resolve_conv(&p->conv, &c->in[0], &c->in[1], &c->out[0].shape));
    shape per_tap = c->out[0].shape;
    TRY(expect_vector(&c->in[DEFORM_BIAS], "the bias", per_tap.dims[1]));
    bool overflow = false;
    per_tap.dims[1] = checked_mul(p->offset_groups, window_tap_count(&p->conv.window), &overflow);
    int64_t offsets = checked_mul(per_tap.dims[1], p->conv.window.rank, &overflow);
    REQUIRE(!overflow && c->in[0].shape.dims[1] % p->offset_groups == 0,
            "offset_group %" PRId64 " does not divide %" PRId64 " input channels", p->offset_groups,
            c->in[0].shape.dims[1]);
    TRY(expect_shape(&c->in[DEFORM_MASK], "mask", &per_tap));
    per_tap.dims[1] = offsets;
    return expect_shape(&c->in[DEFORM_OFFSET], "offset", &per_tap);
}

static tarn_status *parse_causal(parser *p, void *params) {
    causal_conv_params *conv = params;
    conv->silu = attr_choice(p, "activation", "none|silu|swish");
    conv->dilation = parser_opset(p) >= 29 ? attr_int(p, "dilation", 1) : 1;
    REQUIRE(conv->dilation > 0, "dilation is %" PRId64 "; it must be positive", conv->dilation);
    return NULL;
}

static tarn_status *infer_causal(call *c) {
    static const char *const names[] = {"the input", "the weight", "the bias", "past_state"};
    for (size_t i = 1; i < COUNT_OF(names); i++)
        TRY(expect_same_type(&c->in[i], names[i], &c->in[0]));
    TRY(expect_rank(&c->in[0], "the input", 3, 3));
    TRY(expect_rank(&c->in[1], "the weight", 3, 3));
    int64_t channels = c->in[0].shape.dims[1], length = max_i64(c->in[1].shape.dims[2], 1);
    TRY(expect_shape(&c->in[1], "the weight", &(shape){3, {channels, 1, length}}));
    TRY(expect_vector(call_bias(c), "the bias", channels));
    bool overflow = false;
    int64_t history =
        checked_mul(length - 1, ((const causal_conv_params *)c->params)->dilation, &overflow);
    REQUIRE(!overflow, "the dilated kernel's length overflows");
    c->out[1].shape = (shape){3, {c->in[0].shape.dims[0], channels, history}};
    return expect_shape(&c->in[CAUSAL_PAST], "past_state", &c->out[1].shape);
}

const op_def conv_variant_ops[] = {
    {"ConvTranspose", 1, 2, 3, TYPES_FLOAT, infer_conv_transpose,
     PARAMS(parse_conv_transpose, fold_params), .weight_inputs = INPUT(1), .bias_input = 2,
     .take_samples = samples_of_one_operand, .flags = OP_WIDENS},
    {"Col2Im", 18, 3, 3, TYPES_NUMBER | TYPE(BOOL), infer_col2im, PARAMS(parse_col2im, fold_params),
     .value_inputs = INPUT(1) | INPUT(2)},
    {"DeformConv", 19, 3, 5, TYPES_FLOAT, infer_deform, PARAMS(parse_deform, deform_params),
     .flags = OP_WIDENS},
    {"CausalConvWithState", 27, 2, 4, TYPES_FLOAT, infer_causal,
     PARAMS(parse_causal, causal_conv_params), .max_outputs = 2, .bias_input = 2,
     .flags = OP_WIDENS},
    {0},
};
