/* Engine "reshape": the output is the input's data under another shape. */
#include "graph/ops/axis.h"

static tarn_status *parse_reshape(parser *p, void *allow_zero) {
    if (parser_opset(p) < 5)
        attr_as_input(p, "shape", 1, TYPE(INT64));
    *(bool *)allow_zero = attr_flag(p, "allowzero", false);
    return NULL;
}

static tarn_status *infer_reshape(call *c) {
    const shape *in = &c->in[0].shape;
    small_list dims;
    TRY(read_list(&c->in[1], "shape", &dims));
    TRY(check_rank(dims.count));
    shape asked = {.rank = dims.count}, out = asked;
    int free_axis = -1;
    for (int a = 0; a < out.rank; a++) {
        asked.dims[a] = out.dims[a] = dims.values[a];
        if (out.dims[a] == -1) {
            REQUIRE(free_axis < 0, "the shape holds -1 twice");
            free_axis = a;
            out.dims[a] = 1;
        } else if (out.dims[a] == 0 && !*(bool *)c->params) {
            REQUIRE(a < in->rank, "the shape copies axis %d from an input of rank %d", a, in->rank);
            out.dims[a] = in->dims[a];
        }
    }
    TRY(shape_check(&out));
    int64_t known = shape_count(&out);
    if (free_axis >= 0 && known)
        out.dims[free_axis] = shape_count(in) / known;
    REQUIRE(shape_count(&out) == shape_count(in) && (free_axis < 0 || known),
            "cannot reshape %s to %s", shape_format(in).text, shape_format(&asked).text);
    c->out[0].shape = out;
    return NULL;
}

static tarn_status *infer_flatten(call *c) {
    const shape *in = &c->in[0].shape;
    int64_t *axis = &((axis_params *)c->params)->axis;
    if (*axis != in->rank)
        TRY(resolve_axis(axis, in->rank));
    c->out[0].shape =
        (shape){2, {shape_span(in, 0, (int)*axis), shape_span(in, (int)*axis, in->rank)}};
    return NULL;
}

static tarn_status *parse_axes(parser *p, void *params) {
    (void)params;
    if (parser_opset(p) < 13)
        attr_as_input(p, "axes", 1, TYPE(INT64));
    return NULL;
}

static tarn_status *infer_squeeze(call *c) {
    const shape *in = &c->in[0].shape;
    shape *out = &c->out[0].shape;
    small_list axes;
    uint32_t mask;
    TRY(read_axes(&c->in[1], in->rank, &axes, &mask));
    out->rank = 0;
    for (int a = 0; a < in->rank; a++) {
        bool drop = axes.count ? mask >> a & 1 : in->dims[a] == 1;
        REQUIRE(!drop || in->dims[a] == 1, "cannot squeeze axis %d of shape %s", a,
                shape_format(in).text);
        if (!drop)
            out->dims[out->rank++] = in->dims[a];
    }
    return NULL;
}

static tarn_status *infer_unsqueeze(call *c) {
    const shape *in = &c->in[0].shape;
    shape *out = &c->out[0].shape;
    TRY(check_rank(in->rank + tensor_count(&c->in[1])));
    out->rank = in->rank + (int)tensor_count(&c->in[1]);
    small_list axes;
    uint32_t mask;
    TRY(read_axes(&c->in[1], out->rank, &axes, &mask));
    for (int a = 0, next = 0; a < out->rank; a++)
        out->dims[a] = mask >> a & 1 ? 1 : in->dims[next++];
    return NULL;
}

#define ENGINE                                                                                     \
    .engine = "reshape", .take_samples = samples_of_one_operand, .flags = OP_FOLLOWS_WIDENED
#define RESHAPES ENGINE, .value_inputs = INPUT(1)

const op_def reshape_ops[] = {
    {"Identity", 1, 1, 1, TYPES_ALL, infer_same, ENGINE},
    {"Reshape", 1, 2, 2, TYPES_ALL, infer_reshape, PARAMS(parse_reshape, bool), RESHAPES},
    {"Flatten", 1, 1, 1, TYPES_ALL, infer_flatten, DEFAULT_AXIS(1), ENGINE},
    {"Squeeze", 1, 1, 2, TYPES_ALL, infer_squeeze, parse_axes, RESHAPES},
    {"Unsqueeze", 1, 2, 2, TYPES_ALL, infer_unsqueeze, parse_axes, RESHAPES},
    {0},
};
