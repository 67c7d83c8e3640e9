#include "graph/ops/contrib/experts.h"

#include "graph/ops/contrib/microsoft.h"

#include <math.h>

tarn_status *parse_expert_attributes(parser *p, experts_params *e) {
    e->chosen = attr_int(p, "k", 1);
    REQUIRE(e->chosen > 0, "k is %" PRId64 "; it must be positive", e->chosen);
    e->normalised = attr_flag(p, "normalize_routing_weights", false);
    e->activation =
        (expert_activation)attr_choice(p, "activation_type", "relu|gelu|silu|identity|swiglu");
    e->alpha = attr_float(p, "activation_alpha", 1);
    e->beta = attr_float(p, "activation_beta", 0);
    e->limit = attr_float(p, "swiglu_limit", INFINITY);
    /* ONNX Runtime has the rest only on a GPU. */
    if (attr_int(p, "swiglu_fusion", 0) != 1 && e->activation == EXPERT_SWIGLU)
        return fail(TARN_UNSUPPORTED, "swiglu is supported only with swiglu_fusion 1");
    TRY(refuse_unless(p, "use_sparse_mixer", 0));
    return refuse_unless(p, "swiglu_limit_after_activation", 0);
}

static tarn_status *parse_experts(parser *p, void *params) {
    TRY(parse_expert_attributes(p, params));
    TRY(refuse_input(p, 6, "fc3_experts_weights"));
    TRY(refuse_input(p, 7, "fc3_experts_bias"));
    REQUIRE(parser_has_input(p, EXPERTS_SECOND_LAYER), "fc2_experts_weights is required");
    return NULL;
}

static tarn_status *expect_layer(const call *c, int input, const char *weights, const char *bias,
                                 int64_t outputs, int64_t inputs) {
    const experts_params *p = c->params;
    TRY(expect_same_type(&c->in[input], weights, &c->in[0]));
    TRY(expect_shape(&c->in[input], weights, &(shape){3, {p->experts, outputs, inputs}}));
    TRY(expect_same_type(&c->in[input + 1], bias, &c->in[0]));
    return expect_shape(&c->in[input + 1], bias, &(shape){2, {p->experts, outputs}});
}

tarn_status *resolve_experts(call *c) {
    experts_params *p = c->params;
    const shape *x = &c->in[0].shape;
    const tensor *second = &c->in[EXPERTS_SECOND_LAYER], *scores = &c->in[EXPERTS_SCORES];
    TRY(expect_rank(&c->in[0], "the input", 2, 3));
    TRY(expect_rank(second, "fc2_experts_weights", 3, 3));
    p->tokens = shape_span(x, 0, x->rank - 1);
    p->width = x->dims[x->rank - 1];
    p->experts = second->shape.dims[0];
    p->inner = second->shape.dims[2];
    REQUIRE(p->chosen <= p->experts, "k is %" PRId64 ", but there are %" PRId64 " experts",
            p->chosen, p->experts);
    TRY(expect_same_type(scores, "router_probs", &c->in[0]));
    return expect_shape(scores, "router_probs", &(shape){2, {p->tokens, p->experts}});
}

static tarn_status *infer_experts(call *c) {
    const experts_params *p = c->params;
    TRY(resolve_experts(c));
    TRY(expect_layer(c, EXPERTS_FIRST_LAYER, "fc1_experts_weights", "fc1_experts_bias",
                     p->activation == EXPERT_SWIGLU ? 2 * p->inner : p->inner, p->width));
    return expect_layer(c, EXPERTS_SECOND_LAYER, "fc2_experts_weights", "fc2_experts_bias",
                        p->width, p->inner);
}

const op_def microsoft_experts_ops[] = {
    {"MoE", 1, 3, 8, TYPES_FLOAT, infer_experts, PARAMS(parse_experts, experts_params),
     .domain = "com.microsoft"},
    {0},
};
