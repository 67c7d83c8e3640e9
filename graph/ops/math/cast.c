#include "graph/ops/math/cast.h"

#include "graph/parser.h"

#define TYPES (TYPES_REAL | TYPE(STRING))

static tarn_status *parse_rules(parser *p, void *params) {
    cast_rules *rules = &((cast_params *)params)->rules;
    rules->overflow = !attr_flag(p, "saturate", true);
    rules->rounding = (power_rounding)attr_choice(p, "round_mode", "up|down|nearest");
    return NULL;
}

static tarn_status *parse_cast(parser *p, void *params) {
    attr_require(p, "to");
    ((cast_params *)params)->to = attr_dtype(p, "to", TARN_UNDEFINED);
    return parse_rules(p, params);
}

static tarn_status *infer_cast(call *c) {
    c->out[0].type = c->inputs == 2 ? c->in[1].type : ((cast_params *)c->params)->to;
    REQUIRE(dtype_in(c->out[0].type, TYPES), "cannot cast to %s", tarn_dtype_name(c->out[0].type));
    return NULL;
}

static tarn_status *parse_bit_cast(parser *p, void *params) {
    attr_require(p, "to");
    ((cast_params *)params)->to = attr_dtype(p, "to", TARN_UNDEFINED);
    return NULL;
}

static tarn_status *infer_bit_cast(call *c) {
    tarn_dtype from = c->in[0].type, to = ((cast_params *)c->params)->to;
    REQUIRE(dtype_in(to, TYPES_ALL & ~TYPE(STRING)) && dtype_bits(to) == dtype_bits(from),
            "cannot reinterpret %s as %s: it takes a number of the same width",
            tarn_dtype_name(from), tarn_dtype_name(to));
    c->out[0].type = to;
    return NULL;
}

const op_def cast_ops[] = {
    {"Cast", 6, 1, 1, TYPES, infer_cast, PARAMS(parse_cast, cast_params), .engine = "cast"},
    {"CastLike", 15, 2, 2, TYPES, infer_cast, PARAMS(parse_rules, cast_params), .engine = "cast",
     .shape_only_inputs = INPUT(1)},
    {"BitCast", 26, 1, 1, TYPES_ALL & ~TYPE(STRING), infer_bit_cast,
     PARAMS(parse_bit_cast, cast_params)},
    {0},
};
