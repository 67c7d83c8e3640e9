#include "graph/ops/nn/conv.h"

tarn_status *parse_conv(parser *p, void *params) {
    conv_params *conv = params;
    conv->groups = attr_int(p, "group", 1);
    TRY(parse_window(p, &conv->window));
    REQUIRE(conv->groups > 0, "group is %" PRId64 "; it must be positive", conv->groups);
    return NULL;
}

tarn_status *resolve_conv(conv_params *p, const tensor *x, const tensor *w, shape *out) {
    TRY(window_match_input(&p->window, x));
    TRY(expect_rank(w, "the weight", x->shape.rank, x->shape.rank));
    int64_t channels = x->shape.dims[1], filters = w->shape.dims[0];
    REQUIRE(channels % p->groups == 0 && channels / p->groups == w->shape.dims[1] &&
                filters % p->groups == 0,
            "the weight has shape %s, which does not fit %" PRId64
            " input channels with group %" PRId64,
            shape_format(&w->shape).text, channels, p->groups);
    *out = x->shape;
    out->dims[1] = filters;
    for (int a = 0; a < p->window.rank; a++) {
        window_axis *axis = &p->window.axes[a];
        TRY(window_take_kernel(&p->window, a, w));
        TRY(window_resolve(axis, x->shape.dims[a + 2], p->window.auto_pad, false));
        out->dims[a + 2] = axis->out;
    }
    return NULL;
}

static tarn_status *infer_conv(call *c) {
    TRY(expect_same_type(&c->in[1], "the weight", &c->in[0]));
    TRY(expect_same_type(call_bias(c), "the bias", &c->in[0]));
    TRY(resolve_conv(c->params, &c->in[0], &c->in[1], &c->out[0].shape));
    return expect_vector(call_bias(c), "the bias", c->out[0].shape.dims[1]);
}

const op_def conv_ops[] = {
    {"Conv", 1, 2, 3, TYPES_FLOAT, infer_conv, PARAMS(parse_conv, conv_params),
     .weight_inputs = INPUT(1), .bias_input = 2, .take_samples = samples_of_one_operand,
     .flags = OP_FUSES | OP_WIDENS},
    {0},
};

static tarn_status *infer_narrow(call *c) {
    return resolve_conv(c->params, &c->in[0], &c->in[1], &c->out[0].shape);
}

const op_def narrow_conv_op = {"NarrowConv",
                               .infer = infer_narrow,
                               PARAMS(NULL, conv_params),
                               .engine = "narrow_conv",
                               .weight_inputs = INPUT(1),
                               .bias_input = 2,
                               .take_samples = samples_of_one_operand,
                               .flags = OP_FUSES};
