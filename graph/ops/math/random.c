#include "graph/ops/math/random.h"

#include "graph/parser.h"

#include <string.h>

static tarn_status *parse_random(parser *p, void *params) {
    random_params *random = params;
    double seed = attr_float(p, "seed", 0);
    uint64_t seed_bits;
    memcpy(&seed_bits, &seed, sizeof seed);
    TRY(parse_random_stream(p, seed_bits, &random->stream));
    random->type = attr_dtype(p, "dtype", TARN_UNDEFINED);
    if (parser_op(p)->variant == RANDOM_UNIFORM) {
        random->offset = attr_float(p, "low", 0);
        random->scale = attr_float(p, "high", 1) - random->offset;
    } else if (parser_op(p)->variant == RANDOM_NORMAL) {
        random->offset = attr_float(p, "mean", 0);
        random->scale = attr_float(p, "scale", 1);
    } else if (parser_op(p)->variant == RANDOM_MULTINOMIAL) {
        random->samples = attr_int(p, "sample_size", 1);
        REQUIRE(random->samples >= 0, "sample_size is negative");
    }
    if (parser_op(p)->max_inputs)
        return NULL;
    attr_require(p, "shape");
    small_list dims = attr_list(p, "shape");
    return shape_from(dims.values, (size_t)dims.count, &random->shape);
}

static tarn_status *choose_type(call *c, tarn_dtype fallback, type_set allowed) {
    tarn_dtype asked = ((random_params *)c->params)->type;
    c->out[0].type = asked == TARN_UNDEFINED ? fallback : asked;
    return expect_type(&c->out[0], "dtype", allowed);
}

static tarn_status *infer_shaped(call *c) {
    c->out[0].shape = ((random_params *)c->params)->shape;
    return choose_type(c, TARN_FLOAT32, TYPES_FLOAT);
}

static tarn_status *infer_like(call *c) {
    return choose_type(c, c->in[0].type, TYPES_FLOAT);
}

static tarn_status *infer_bernoulli(call *c) {
    return choose_type(c, c->in[0].type, TYPES_NUMBER | TYPE(BOOL));
}

static tarn_status *infer_multinomial(call *c) {
    TRY(expect_rank(&c->in[0], "the input", 2, 2));
    REQUIRE(c->in[0].shape.dims[1], "the input has no classes");
    c->out[0].shape.dims[1] = ((random_params *)c->params)->samples;
    return choose_type(c, TARN_INT32, TYPES_INDEX);
}

#define SAMPLES(kind)                                                                              \
    PARAMS(parse_random, random_params), .engine = "random", .variant = RANDOM_##kind,             \
                                         .flags = OP_RANDOM

const op_def random_ops[] = {
    {"RandomUniform", 1, 0, 0, 0, infer_shaped, SAMPLES(UNIFORM)},
    {"RandomNormal", 1, 0, 0, 0, infer_shaped, SAMPLES(NORMAL)},
    {"RandomUniformLike", 1, 1, 1, TYPES_ALL, infer_like, SAMPLES(UNIFORM),
     .shape_only_inputs = INPUT(0)},
    {"RandomNormalLike", 1, 1, 1, TYPES_ALL, infer_like, SAMPLES(NORMAL),
     .shape_only_inputs = INPUT(0)},
    {"Bernoulli", 15, 1, 1, TYPES_FLOAT, infer_bernoulli, SAMPLES(BERNOULLI)},
    {"Multinomial", 7, 1, 1, TYPES_FLOAT, infer_multinomial, SAMPLES(MULTINOMIAL)},
    {0},
};
