#include "graph/ops/flex_attention.h"

#include "graph/ops/control.h"

static tarn_status *parse_flex(parser *p, void *params) {
    flex_params *flex = params;
    const graph *body;
    flex->has_scale = attr_present(p, "scale");
    flex->scale = attr_float(p, "scale", 0);
    flex->precision = attr_dtype(p, "softmax_precision", TARN_UNDEFINED);
    flex->changes_scores = attr_present(p, "score_mod");
    flex->changes_probabilities = attr_present(p, "prob_mod");
    if (flex->changes_scores)
        TRY(parse_body(p, "score_mod", 1, 1, &body));
    if (flex->changes_probabilities)
        TRY(parse_body(p, "prob_mod", 1, 1, &body));
    return expect_type(&(tensor){.type = flex->precision}, "softmax_precision", TYPES_FLOAT);
}

const op_def flex_attention_ops[] = {
    {"FlexAttention", 1, 3, 3, TYPES_FLOAT, NULL, PARAMS(parse_flex, flex_params),
     .flags = OP_DYNAMIC, .domain = "ai.onnx.preview"},
    {0},
};
