/* QMoE: engine "MoE", with weights that stay packed. */
#include "graph/ops/contrib/experts.h"
#include "graph/ops/contrib/microsoft.h"

/* Each layer has weights, scales and a bias in a row. The zero points of all come after. */
enum qmoe_input { FIRST = 2, SECOND = 5, THIRD = 8, ZEROS = 11, SHARES = 14, INPUT_COUNT = 21 };

static tarn_status *resolve_layer(call *c, int input, int64_t outputs, int64_t inputs) {
    experts_params *p = c->params;
    block_format *f = &p->formats[input == EXPERTS_SECOND_LAYER];
    const tensor *scales = &c->in[input + EXPERTS_SCALES], *zeros = &c->in[input + EXPERTS_ZEROS];
    f->depth = inputs;
    if (!f->block_size || scales->shape.rank == 2)
        f->block_size = inputs;
    REQUIRE(inputs && inputs % f->block_size == 0 && inputs * f->bits % 8 == 0,
            "its %" PRId64 " inputs do not divide into whole blocks and bytes", inputs);
    int64_t blocks = blocks_in_row(f);
    shape weights = {3, {p->experts, outputs, bytes_of_codes(inputs, f->bits)}};
    shape each_row = {2, {p->experts, outputs}}, each_block = {3, {p->experts, outputs, blocks}};
    shape packed = zeros->shape.rank == 2 && blocks == 1 ? each_row : each_block;
    packed.dims[packed.rank - 1] = bytes_of_codes(packed.dims[packed.rank - 1], f->bits);
    TRY(expect_type(&c->in[input], "the weights", TYPE(UINT8)));
    TRY(expect_shape(&c->in[input], "the weights", &weights));
    TRY(expect_type(scales, "the scales", TYPES_FLOAT));
    TRY(expect_shape(scales, "the scales", scales->shape.rank == 2 ? &each_row : &each_block));
    TRY(expect_type(zeros, "the zero points", TYPE(UINT8)));
    TRY(expect_shape(zeros, "the zero points", &packed));
    TRY(expect_same_type(&c->in[input + 1], "the bias", &c->in[0]));
    return expect_shape(&c->in[input + 1], "the bias", &each_row);
}

static tarn_status *infer_packed_experts(call *c) {
    experts_params *p = c->params;
    TRY(resolve_experts(c));
    TRY(expect_same_type(&c->in[EXPERTS_SHARES], "router_weights", &c->in[0]));
    TRY(expect_shape(&c->in[EXPERTS_SHARES], "router_weights", &c->in[EXPERTS_SCORES].shape));
    p->inner *= 8 / p->formats[1].bits;
    int64_t outputs = p->activation == EXPERT_SWIGLU ? 2 * p->inner : p->inner;
    TRY(status_prefix(resolve_layer(c, EXPERTS_FIRST_LAYER, outputs, p->width), "fc1"));
    return status_prefix(resolve_layer(c, EXPERTS_SECOND_LAYER, p->width, p->inner), "fc2");
}

static tarn_status *parse_formats(parser *p, block_format *formats) {
    int bits;
    int64_t block_size = attr_int(p, "block_size", 0);
    if (block_size)
        TRY(check_block_size(block_size));
    formats[0].block_size = formats[1].block_size = block_size;
    attr_choice(p, "quant_type", "int");
    attr_int(p, "accuracy_level", 0);
    attr_int(p, "fc3_expert_weight_bits", 0);
    if (attr_int(p, "weights_prepacked", 0) > 0)
        return fail(TARN_UNSUPPORTED, "its weights are laid out for one GPU (weights_prepacked)");
    TRY(parse_code_bits(p, "expert_weight_bits", 4, &bits));
    TRY(parse_code_bits(p, "fc1_expert_weight_bits", bits, &formats[0].bits));
    return parse_code_bits(p, "fc2_expert_weight_bits", bits, &formats[1].bits);
}

static tarn_status *parse_qmoe(parser *p, void *params) {
    (void)params;
    /* MoE's inputs, then those that only this has. */
    static const int order[] = {0,         1,     FIRST,      FIRST + 2, SECOND, SECOND + 2,
                                FIRST + 1, ZEROS, SECOND + 1, ZEROS + 1, SHARES};
    static const op_def row = {"QMoE",
                               1,
                               EXPERTS_SCORES + 1,
                               COUNT_OF(order),
                               TYPES_FLOAT,
                               infer_packed_experts,
                               .params_size = sizeof(experts_params),
                               .engine = "MoE"};
    experts_params e = {0};
    TRY(parse_expert_attributes(p, &e));
    TRY(parse_formats(p, e.formats));
    /* Unlike MoE, it takes the softmax of the chosen scores alone, whatever the attribute says. */
    e.normalised |= !parser_has_input(p, SHARES);
    REQUIRE(parser_has_input(p, SECOND) && parser_has_input(p, SECOND + 1),
            "fc2_experts_weights and fc2_scales are required");
    for (int i = THIRD; i < INPUT_COUNT; i++) {
        if (parser_has_input(p, i) && i != ZEROS && i != ZEROS + 1 && i != SHARES)
            return fail(TARN_UNSUPPORTED,
                        "input %d, for a third layer or for float weights, is not supported", i);
    }
    edge *in[COUNT_OF(order)], *y;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        in[i] = node_input(p, order[i]);
    emit_row(p, &row, &e, (edge_list){in, COUNT_OF(in)}, 1, &y);
    emit_output(p, 0, y);
    return NULL;
}

const op_def quantised_experts_ops[] = {
    MICROSOFT_EXPANDS("QMoE", 4, INPUT_COUNT, 1, parse_qmoe),
    {0},
};
