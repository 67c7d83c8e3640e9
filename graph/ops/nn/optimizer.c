#include "graph/ops/nn/optimizer.h"

#include "graph/parser.h"

#define TYPES (TYPE(FLOAT32) | TYPE(FLOAT64))

static tarn_status *parse_optimizer(parser *p, void *params) {
    optimizer_params *o = params;
    int kind = parser_op(p)->variant;
    o->norm = attr_float(p, "norm_coefficient", 0);
    if (kind != MOMENTUM)
        o->epsilon = attr_float(p, "epsilon", 1e-6f);
    if (kind != ADAGRAD) {
        o->alpha = attr_float(p, "alpha", 0.9f);
        o->beta = attr_float(p, "beta", 0.999f);
    }
    if (kind == ADAGRAD)
        o->decay = attr_float(p, "decay_factor", 0);
    if (kind == ADAM)
        o->norm_after = attr_float(p, "norm_coefficient_post", 0);
    if (kind == MOMENTUM) {
        static const char *const required[] = {"alpha", "beta", "mode", "norm_coefficient"};
        for (size_t i = 0; i < COUNT_OF(required); i++)
            attr_require(p, required[i]);
        o->nesterov = attr_choice(p, "mode", "standard|nesterov");
    }
    o->states = kind == ADAM ? 2 : 1;
    int inputs = parser_input_count(p) - FIRST_OPTIMIZED, outputs = parser_output_count(p);
    o->tensors = inputs / (o->states + 2);
    REQUIRE(inputs % (o->states + 2) == 0 && outputs == inputs - o->tensors,
            "it has %d inputs after R and T, and %d outputs; each tensor needs %d and %d", inputs,
            outputs, o->states + 2, o->states + 1);
    return NULL;
}

static tarn_status *infer_optimizer(call *c) {
    const optimizer_params *p = c->params;
    TRY(expect_scalar(&c->in[0], "the learning rate"));
    TRY(expect_type(&c->in[1], "the update count", TYPE(INT64)));
    TRY(expect_scalar(&c->in[1], "the update count"));
    for (int t = 0; t < p->tensors; t++) {
        tensor result = {.type = c->in[FIRST_OPTIMIZED + t].type};
        TRY(expect_type(&result, "an optimized tensor", TYPES));
        for (int i = FIRST_OPTIMIZED + t; i < c->inputs; i += p->tensors) {
            TRY(expect_same_type(&c->in[i], "a gradient or state", &result));
            TRY(shape_broadcast(&result.shape, &c->in[i].shape, &result.shape));
        }
        for (int i = t; i < c->outputs; i += p->tensors)
            c->out[i] = result;
    }
    return NULL;
}

#define OPTIMIZER(kind)                                                                            \
    TYPES, infer_optimizer, PARAMS(parse_optimizer, optimizer_params),                             \
        .engine = "optimizer", .variant = (kind), .max_outputs = VARIADIC,                         \
        .domain = "ai.onnx.preview.training"

const op_def optimizer_ops[] = {
    {"Adagrad", 1, 5, VARIADIC, OPTIMIZER(ADAGRAD)},
    {"Momentum", 1, 5, VARIADIC, OPTIMIZER(MOMENTUM)},
    {"Adam", 1, 6, VARIADIC, OPTIMIZER(ADAM)},
    {0},
};
