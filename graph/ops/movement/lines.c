#include "graph/ops/movement/lines.h"

#include "graph/parser.h"

enum { SUM, PRODUCT };

static tarn_status *parse_cumulative(parser *p, void *params) {
    *(cumulative_params *)params =
        (cumulative_params){parser_op(p)->variant == PRODUCT, attr_flag(p, "exclusive", false),
                            attr_flag(p, "reverse", false)};
    return NULL;
}

static tarn_status *infer_cumulative(call *c) {
    TRY(expect_rank(&c->in[0], "the input", 1, MAX_RANK));
    TRY(expect_type(&c->in[1], "axis", TYPES_INDEX));
    return expect_scalar(&c->in[1], "axis");
}

static tarn_status *infer_log_cumulative(call *c) {
    return resolve_axis(&((axis_params *)c->params)->axis, c->in[0].shape.rank);
}

static tarn_status *parse_reverse(parser *p, void *params) {
    int batch_axis = attr_flag(p, "batch_axis", true), time_axis = attr_flag(p, "time_axis", false);
    REQUIRE(batch_axis != time_axis, "batch_axis and time_axis are both %d", batch_axis);
    ((reverse_params *)params)->batch_axis = batch_axis;
    return NULL;
}

static tarn_status *infer_reverse(call *c) {
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    TRY(expect_type(&c->in[1], "sequence_lens", TYPES_INDEX));
    return expect_vector(&c->in[1], "sequence_lens",
                         c->in[0].shape.dims[((reverse_params *)c->params)->batch_axis]);
}

static tarn_status *parse_triangle(parser *p, void *params) {
    ((triangle_params *)params)->upper = attr_flag(p, "upper", true);
    return NULL;
}

static tarn_status *infer_triangle(call *c) {
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    TRY(expect_type(&c->in[1], "k", TYPES_INDEX));
    return expect_scalar(&c->in[1], "k");
}

static tarn_status *infer_determinant(call *c) {
    const shape *in = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    REQUIRE(in->dims[in->rank - 1] == in->dims[in->rank - 2],
            "the input has shape %s; its matrices must be square", shape_format(in).text);
    c->out[0].shape.rank -= 2;
    return NULL;
}

#define CUMULATIVE                                                                                 \
    infer_cumulative, PARAMS(parse_cumulative, cumulative_params), .engine = "cumulative"

const op_def line_ops[] = {
    {"CumSum", 11, 2, 2, TYPES_NUMBER, CUMULATIVE, .variant = SUM},
    {"CumProd", 26, 2, 2, TYPES_NUMBER, CUMULATIVE, .variant = PRODUCT},
    {"LogCumSumExp", 29, 1, 1, TYPES_FLOAT, infer_log_cumulative, DEFAULT_AXIS(0)},
    {"ReverseSequence", 10, 2, 2, TYPES_ALL, infer_reverse, PARAMS(parse_reverse, reverse_params)},
    {"Trilu", 14, 1, 2, TYPES_ALL, infer_triangle, PARAMS(parse_triangle, triangle_params)},
    {"Det", 11, 1, 1, TYPES_FLOAT, infer_determinant},
    {0},
};
