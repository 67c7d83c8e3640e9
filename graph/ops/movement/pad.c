#include "graph/ops/movement/pad.h"

#include "graph/parser.h"

static tarn_status *parse_pad(parser *p, void *params) {
    pad_params *pad = params;
    pad->mode = (pad_mode)attr_choice(p, "mode", "constant|reflect|edge|wrap");
    pad->float_constant = parser_opset(p) < 11;
    if (parser_opset(p) < 11) {
        attr_as_input(p, "pads", 1, TYPE(INT64));
        attr_as_input(p, "value", 2, TYPE(FLOAT32));
    }
    return NULL;
}

static tarn_status *pad_one_axis(pad_params *p, int64_t axis, int64_t begin, int64_t end,
                                 int64_t *length) {
    REQUIRE(min_i64(begin, end) >= -MAX_ELEMENTS && max_i64(begin, end) <= MAX_ELEMENTS,
            "pads overflows the limit of 2^40 elements");
    int64_t kept = *length + min_i64(begin, 0) + min_i64(end, 0);
    *length += begin + end;
    REQUIRE(*length >= 0, "pads removes more than all of axis %" PRId64, axis);
    REQUIRE(kept > 0 || p->mode == PAD_CONSTANT || !*length,
            "axis %" PRId64 " has no elements to pad with", axis);
    p->axes[axis] = (pad_axis){max_i64(begin, 0), max_i64(-begin, 0), max_i64(kept, 0)};
    return NULL;
}

static tarn_status *infer_pad(call *c) {
    pad_params *p = c->params;
    const tensor *constant = &c->in[2];
    shape *out = &c->out[0].shape;
    if (p->float_constant)
        TRY(expect_type(&c->in[0], "the input", TYPES_REAL));
    else
        TRY(expect_same_type(constant, "constant_value", &c->in[0]));
    if (tensor_count(constant))
        TRY(expect_scalar(constant, "constant_value"));
    small_list pads, axes;
    TRY(read_list(&c->in[1], "pads", &pads));
    TRY(read_axes(&c->in[3], out->rank, &axes, NULL));
    bool listed = tensor_present(&c->in[3]);
    int count = listed ? axes.count : out->rank;
    REQUIRE(pads.count == 2 * count, "pads has %d values; %d axes need %d", pads.count, count,
            2 * count);
    for (int a = 0; a < out->rank; a++)
        p->axes[a] = (pad_axis){.kept = out->dims[a]};
    for (int i = 0; i < count; i++) {
        int64_t axis = listed ? axes.values[i] : i;
        TRY(pad_one_axis(p, axis, pads.values[i], pads.values[count + i], &out->dims[axis]));
    }
    return NULL;
}

static tarn_status *parse_center(parser *p, void *params) {
    ((pad_params *)params)->centred_axes = attr_list(p, "axes");
    return NULL;
}

static tarn_status *infer_center(call *c) {
    pad_params *p = c->params;
    shape *out = &c->out[0].shape, target;
    small_list axes = p->centred_axes;
    TRY(resolve_axes(&axes, out->rank, NULL));
    TRY(expect_vector(&c->in[1], "shape", axes.count ? axes.count : out->rank));
    TRY(read_shape(&c->in[1], "shape", &target));
    for (int a = 0; a < out->rank; a++)
        p->axes[a] = (pad_axis){.kept = out->dims[a]};
    for (int i = 0; i < target.rank; i++) {
        int64_t axis = axes.count ? axes.values[i] : i, growth = target.dims[i] - out->dims[axis];
        TRY(pad_one_axis(p, axis, growth / 2, growth - growth / 2, &out->dims[axis]));
    }
    return NULL;
}

const op_def pad_ops[] = {
    {"Pad", 2, 2, 4, TYPES_ALL, infer_pad, PARAMS(parse_pad, pad_params),
     .value_inputs = INPUT(1) | INPUT(3), .flags = OP_FOLLOWS_WIDENED},
    {"CenterCropPad", 18, 2, 2, TYPES_ALL, infer_center, PARAMS(parse_center, pad_params),
     .engine = "Pad", .value_inputs = INPUT(1)},
    {0},
};
