#include "graph/ops/math/unary.h"

#include "graph/parser.h"

static const struct {
    const char *a_name;
    float a;
    const char *b_name;
    float b;
} attributes[] = {
#define ATTRIBUTES(name, since, types, a_name, a, b_name, b, value)                                \
    [UNARY_##name] = {a_name, a, b_name, b},
    UNARY_OPS(ATTRIBUTES)};

static tarn_status *parse_unary(parser *p, void *params) {
    unary *u = params;
    int f = parser_op(p)->variant;
    u->function = (unary_function)f;
    if (attributes[f].a_name)
        u->a = attr_float(p, attributes[f].a_name, attributes[f].a);
    if (attributes[f].b_name)
        u->b = attr_float(p, attributes[f].b_name, attributes[f].b);
    return NULL;
}

static tarn_status *parse_gelu(parser *p, void *params) {
    bool approximate = attr_choice(p, "approximate", "none|tanh");
    ((unary *)params)->function = approximate ? UNARY_GeluTanh : UNARY_Gelu;
    return NULL;
}

static tarn_status *parse_is_inf(parser *p, void *params) {
    *(unary *)params = (unary){UNARY_IsInf, attr_flag(p, "detect_negative", true),
                               attr_flag(p, "detect_positive", true)};
    return NULL;
}

static tarn_status *infer_test(call *c) {
    c->out[0].type = TARN_BOOL;
    return NULL;
}

#define USING(parse, name)                                                                         \
    PARAMS(parse, unary), .engine = "unary", .variant = UNARY_##name,                              \
                          .take_samples = samples_of_one_operand, .flags = OP_WIDENS
#define ROW(name, since, types, ...)                                                               \
    {#name, since, 1, 1, types, infer_same, USING(parse_unary, name)},

const op_def any_unary_op = {"Unary", 1, 1, 1, TYPES_FLOAT, infer_same, USING(NULL, None)};

const op_def unary_ops[] = {
    {"Gelu", 20, 1, 1, TYPES_FLOAT, infer_same, USING(parse_gelu, Gelu)},
    {"IsNaN", 9, 1, 1, TYPES_FLOAT | TYPES_SMALL_FLOAT, infer_test, USING(parse_unary, IsNaN)},
    {"IsInf", 10, 1, 1, TYPES_FLOAT | TYPES_SMALL_FLOAT, infer_test, USING(parse_is_inf, IsInf)},
    {"BitwiseNot", 18, 1, 1, TYPES_INTEGER, infer_same, USING(parse_unary, BitwiseNot)},
    UNARY_OPS(ROW){0},
};
