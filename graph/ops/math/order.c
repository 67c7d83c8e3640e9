#include "graph/ops/math/order.h"

static tarn_status *parse_top_k(parser *p, void *params) {
    if (parser_opset(p) < 10)
        attr_as_input(p, "k", 1, TYPE(INT64));
    /* Without it any order will do, so the output is always sorted. */
    attr_flag(p, "sorted", true);
    *(rank_params *)params =
        (rank_params){{attr_int(p, "axis", -1)}, .smallest = !attr_flag(p, "largest", true)};
    return NULL;
}

static tarn_status *infer_top_k(call *c) {
    TRY(resolve_axis(&((axis_params *)c->params)->axis, c->in[0].shape.rank));
    TRY(expect_type(&c->in[1], "K", TYPES_INDEX));
    TRY(expect_scalar(&c->in[1], "K"));
    int64_t k = tensor_integer(&c->in[1], 0), length = c->in[0].shape.dims[call_axis(c)];
    REQUIRE(k >= 0 && k <= length, "K is %" PRId64 "; the axis has %" PRId64 " elements", k,
            length);
    c->out[0].shape.dims[call_axis(c)] = c->out[1].shape.dims[call_axis(c)] = k;
    c->out[1].type = TARN_INT64;
    return NULL;
}

enum { LARGEST, SMALLEST };

static tarn_status *parse_arg_extreme(parser *p, void *params) {
    *(rank_params *)params = (rank_params){{attr_int(p, "axis", 0)},
                                           parser_op(p)->variant == SMALLEST,
                                           attr_flag(p, "select_last_index", false),
                                           attr_flag(p, "keepdims", true)};
    return NULL;
}

static tarn_status *infer_arg_extreme(call *c) {
    rank_params *p = c->params;
    const shape *in = &c->in[0].shape;
    shape *out = &c->out[0].shape;
    TRY(resolve_axis(&p->along.axis, in->rank));
    c->out[0] = (tensor){.type = TARN_INT64};
    for (int a = 0; a < in->rank; a++) {
        if (a != call_axis(c) || p->keeps_axis)
            out->dims[out->rank++] = a == call_axis(c) ? 1 : in->dims[a];
    }
    REQUIRE(shape_count(in) || !shape_count(out),
            "axis %d of shape %s has no elements to choose from", call_axis(c),
            shape_format(in).text);
    return NULL;
}

static tarn_status *parse_compress(parser *p, void *params) {
    *(select_params *)params = (select_params){attr_int(p, "axis", 0), !attr_present(p, "axis")};
    return NULL;
}

static tarn_status *parse_unique(parser *p, void *params) {
    TRY(parse_compress(p, params));
    ((select_params *)params)->sorted = attr_flag(p, "sorted", true);
    return NULL;
}

#define ARG_EXTREME                                                                                \
    infer_arg_extreme, PARAMS(parse_arg_extreme, rank_params), .engine = "arg_extreme"

const op_def order_ops[] = {
    {"TopK", 1, 2, 2, TYPES_NUMBER, infer_top_k, PARAMS(parse_top_k, rank_params), .max_outputs = 2,
     .value_inputs = INPUT(1)},
    {"ArgMax", 1, 1, 1, TYPES_NUMBER, ARG_EXTREME, .variant = LARGEST},
    {"ArgMin", 1, 1, 1, TYPES_NUMBER, ARG_EXTREME, .variant = SMALLEST},
    {"NonZero", 9, 1, 1, TYPES_ALL, .flags = OP_DYNAMIC},
    {"Compress", 9, 2, 2, TYPES_ALL, PARAMS(parse_compress, select_params), .flags = OP_DYNAMIC},
    {"Unique", 11, 1, 1, TYPES_ALL, PARAMS(parse_unique, select_params), .max_outputs = 4,
     .flags = OP_DYNAMIC},
    {0},
};
