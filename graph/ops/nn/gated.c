/* Engine "gated": y = activation(A) * B, for operands of one shape. Its params are a `unary`. */
#include "graph/parser.h"

static tarn_status *parse_swiglu(parser *p, void *params) {
    *(unary *)params = (unary){UNARY_Swish, attr_float(p, "alpha", 1)};
    return NULL;
}

static tarn_status *parse_geglu(parser *p, void *params) {
    bool approximate = attr_choice(p, "approximate", "none|tanh");
    *(unary *)params = (unary){approximate ? UNARY_GeluTanh : UNARY_Gelu};
    return NULL;
}

static tarn_status *infer_gated(call *c) {
    TRY(expect_same_type(&c->in[1], "B", &c->in[0]));
    return expect_shape(&c->in[1], "B", &c->in[0].shape);
}

const op_def gated_ops[] = {
    {"SwiGLU", 28, 2, 2, TYPES_FLOAT, infer_gated, PARAMS(parse_swiglu, unary), .engine = "gated",
     .flags = OP_WIDENS},
    {"GeGLU", 29, 2, 2, TYPES_FLOAT, infer_gated, PARAMS(parse_geglu, unary), .engine = "gated",
     .flags = OP_WIDENS},
    {0},
};
