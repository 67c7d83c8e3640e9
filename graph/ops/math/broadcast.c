#include "graph/ops/math/broadcast.h"

#include "graph/parser.h"

static tarn_status *parse_binary(parser *p, void *params) {
    broadcast_params *b = params;
    b->function = (binary_function)parser_op(p)->variant;
    if (parser_opset(p) < 7) {
        b->has_axis = attr_flag(p, "broadcast", false) && attr_present(p, "axis");
        b->axis = attr_int(p, "axis", 0);
    }
    return NULL;
}

static tarn_status *parse_mean(parser *p, void *params) {
    ((broadcast_params *)params)->mean = true;
    return parse_binary(p, params);
}

static tarn_status *parse_mod(parser *p, void *params) {
    bool sign_of_dividend = attr_flag(p, "fmod", false);
    ((broadcast_params *)params)->function = sign_of_dividend ? BINARY_Remainder : BINARY_Mod;
    return NULL;
}

static tarn_status *parse_shift(parser *p, void *params) {
    attr_require(p, "direction");
    bool right = attr_choice(p, "direction", "LEFT|RIGHT");
    ((broadcast_params *)params)->function = right ? BINARY_ShiftRight : BINARY_ShiftLeft;
    return NULL;
}

static tarn_status *parse_prelu(parser *p, void *params) {
    *(broadcast_params *)params =
        (broadcast_params){BINARY_PRelu, .has_axis = parser_opset(p) < 7, .axis = 1};
    return NULL;
}

static tarn_status *infer_shape(call *c) {
    broadcast_params *p = c->params;
    for (int i = 1; i < c->inputs; i++) {
        shape operand = c->in[i].shape;
        if (p->has_axis && shape_count(&operand) != 1) {
            int rank = c->in[0].shape.rank;
            TRY(resolve_axis(&p->axis, rank));
            for (; p->axis + operand.rank < rank; p->trailing_ones++)
                operand.dims[operand.rank++] = 1;
        }
        TRY(shape_broadcast(&c->out[0].shape, &operand, &c->out[0].shape));
    }
    return NULL;
}

static tarn_status *infer_binary(call *c) {
    for (int i = 1; i < c->inputs; i++)
        TRY(expect_same_type(&c->in[i], "a later input", &c->in[0]));
    return infer_shape(c);
}

static tarn_status *infer_comparison(call *c) {
    c->out[0].type = TARN_BOOL;
    return infer_binary(c);
}

static tarn_status *infer_pow(call *c) {
    TRY(expect_type(&c->in[1], "the exponent", TYPES_NUMBER));
    return infer_shape(c);
}

static tarn_status *infer_mod(call *c) {
    const broadcast_params *p = c->params;
    REQUIRE(p->function == BINARY_Remainder || !dtype_is_float(c->in[0].type),
            "fmod must be 1 for floating-point inputs before opset 28");
    return infer_binary(c);
}

static tarn_status *infer_prelu(call *c) {
    TRY(infer_binary(c));
    return expect_shape(&c->out[0], "the input broadcast with the slope", &c->in[0].shape);
}

static tarn_status *infer_where(call *c) {
    TRY(expect_same_type(&c->in[2], "Y", &c->in[1]));
    c->out[0].type = c->in[1].type;
    TRY(shape_broadcast(&c->in[0].shape, &c->in[1].shape, &c->out[0].shape));
    return shape_broadcast(&c->out[0].shape, &c->in[2].shape, &c->out[0].shape);
}

static tarn_status *parse_clip(parser *p, void *params) {
    *(bool *)params = parser_opset(p) < 11;
    if (parser_opset(p) < 11) {
        attr_as_input(p, "min", 1, TYPE(FLOAT32));
        attr_as_input(p, "max", 2, TYPE(FLOAT32));
    }
    return NULL;
}

/* The params say whether the bounds were attributes, which are float32 whatever the input is. */
static tarn_status *infer_clip(call *c) {
    if (*(bool *)c->params)
        TRY(expect_type(&c->in[0], "the input", TYPES_FLOAT));
    for (int i = 1; i <= 2; i++) {
        const char *name = i == 1 ? "min" : "max";
        TRY(expect_scalar(&c->in[i], name));
        TRY(expect_same_type(&c->in[i], name, *(bool *)c->params ? &c->in[i] : &c->in[0]));
    }
    return NULL;
}

bool samples_that_broadcast(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    int rank = n->out[0]->tensor.shape.rank;
    for (int i = 0; i < n->inputs; i++) {
        const shape *s = &n->in[i]->tensor.shape;
        if (edge_varies(n->in[i]) ? s->rank != rank : !shape_repeats_on_first_axis(s, rank))
            return false;
    }
    return true;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    return !((const broadcast_params *)n->params)->trailing_ones &&
           samples_that_broadcast(n, batch, samples);
}

#define USING(parse, name)                                                                         \
    PARAMS(parse, broadcast_params), .engine = "broadcast", .variant = BINARY_##name,              \
                                     .take_samples = take_samples, .flags = OP_WIDENS
#define AS(name) USING(parse_binary, name)

const op_def broadcast_ops[] = {
    {"Add", 1, 2, 2, TYPES_NUMBER, infer_binary, AS(Add)},
    {"Sub", 1, 2, 2, TYPES_NUMBER, infer_binary, AS(Sub)},
    {"Mul", 1, 2, 2, TYPES_NUMBER, infer_binary, AS(Mul)},
    {"Div", 1, 2, 2, TYPES_NUMBER, infer_binary, AS(Div)},
    {"Pow", 1, 2, 2, TYPES_FLOAT | TYPES_INDEX, infer_pow, AS(Pow)},
    {"Mod", 10, 2, 2, TYPES_NUMBER, infer_mod, USING(parse_mod, Mod), .until = 27},
    {"Mod", 28, 2, 2, TYPES_NUMBER, infer_binary, USING(parse_mod, Mod)},
    {"PRelu", 1, 2, 2, TYPES_NUMBER, infer_prelu, USING(parse_prelu, PRelu)},
    {"Sum", 1, 1, VARIADIC, TYPES_FLOAT, infer_binary, AS(Add)},
    {"Mean", 1, 1, VARIADIC, TYPES_FLOAT, infer_binary, USING(parse_mean, Add)},
    {"Max", 1, 1, VARIADIC, TYPES_NUMBER, infer_binary, AS(Max)},
    {"Min", 1, 1, VARIADIC, TYPES_NUMBER, infer_binary, AS(Min)},
    {"Equal", 1, 2, 2, TYPES_NUMBER | TYPE(BOOL) | TYPE(STRING), infer_comparison, AS(Equal)},
    {"Less", 1, 2, 2, TYPES_NUMBER, infer_comparison, AS(Less)},
    {"Greater", 1, 2, 2, TYPES_NUMBER, infer_comparison, AS(Greater)},
    {"LessOrEqual", 12, 2, 2, TYPES_NUMBER, infer_comparison, AS(LessOrEqual)},
    {"GreaterOrEqual", 12, 2, 2, TYPES_NUMBER, infer_comparison, AS(GreaterOrEqual)},
    {"And", 1, 2, 2, TYPE(BOOL), infer_binary, AS(And)},
    {"Or", 1, 2, 2, TYPE(BOOL), infer_binary, AS(Or)},
    {"Xor", 1, 2, 2, TYPE(BOOL), infer_binary, AS(Xor)},
    {"BitwiseAnd", 18, 2, 2, TYPES_INTEGER, infer_binary, AS(And)},
    {"BitwiseOr", 18, 2, 2, TYPES_INTEGER, infer_binary, AS(Or)},
    {"BitwiseXor", 18, 2, 2, TYPES_INTEGER, infer_binary, AS(Xor)},
    {"BitShift", 11, 2, 2, TYPES_UNSIGNED, infer_binary, USING(parse_shift, ShiftLeft),
     .until = 27},
    {"BitShift", 28, 2, 2, TYPES_INTEGER, infer_binary, USING(parse_shift, ShiftLeft)},
    {"Where", 9, 3, 3, TYPE(BOOL), .infer = infer_where, .flags = OP_FOLLOWS_WIDENED},
    {"Clip", 1, 1, 3, TYPES_NUMBER, infer_clip, PARAMS(parse_clip, bool), .flags = OP_WIDENS},
    {0},
};
