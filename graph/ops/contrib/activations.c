/* ONNX Runtime's activations and gates. */
#include "graph/ops/contrib/microsoft.h"

static tarn_status *expand_gelu(parser *p, void *params) {
    (void)params;
    emit_output(p, 0, EMIT(p, "Gelu", emit_optional_sum(p, node_input(p, 0), node_input(p, 1))));
    return NULL;
}

static tarn_status *expand_fast_gelu(parser *p, void *params) {
    (void)params;
    edge *x = emit_optional_sum(p, node_input(p, 0), node_input(p, 1));
    emit_output(p, 0, emit(p, "Gelu", EDGES(x), ATTRS(ATTR_STRING("approximate", "tanh"))));
    return NULL;
}

static tarn_status *expand_quick_gelu(parser *p, void *params) {
    (void)params;
    float alpha = attr_float(p, "alpha", 1.702f);
    emit_output(p, 0, emit(p, "Swish", EDGES(node_input(p, 0)), ATTRS(ATTR_FLOAT("alpha", alpha))));
    return NULL;
}

static tarn_status *expand_gated_add(parser *p, void *params) {
    (void)params;
    edge *gated = EMIT(p, "Mul", node_input(p, 1), node_input(p, 2));
    emit_output(p, 0, EMIT(p, "Add", node_input(p, 0), gated));
    return refuse_input(p, 3, "gate_weight");
}

/* The decay is worked out in float32, as LinearAttention will magnify its error. */
static tarn_status *expand_linear_attention_gate(parser *p, void *params) {
    (void)params;
    edge *a = node_input(p, 0), *b = node_input(p, 3);
    REQUIRE(b || !parser_has_output(p, 1), "output beta needs input b");
    edge *step =
        EMIT(p, "Softplus", EMIT(p, "Add", emit_cast(p, a, TARN_FLOAT32), node_input(p, 1)));
    emit_output(p, 0, EMIT(p, "CastLike", EMIT(p, "Mul", step, node_input(p, 2)), a));
    if (b)
        emit_output(p, 1, EMIT(p, "Sigmoid", b));
    return NULL;
}

const op_def microsoft_activation_ops[] = {
    MICROSOFT_EXPANDS("Gelu", 1, 1, 1, expand_gelu),
    MICROSOFT_EXPANDS("BiasGelu", 2, 2, 1, expand_gelu),
    MICROSOFT_EXPANDS("FastGelu", 1, 2, 1, expand_fast_gelu),
    MICROSOFT_EXPANDS("QuickGelu", 1, 1, 1, expand_quick_gelu),
    MICROSOFT_EXPANDS("GatedAdd", 3, 4, 1, expand_gated_add),
    MICROSOFT_EXPANDS("LinearAttentionGate", 3, 4, 2, expand_linear_attention_gate),
    {0},
};
