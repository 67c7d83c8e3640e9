/* ONNX Runtime's layers with 8-bit weights. A product becomes MatMulInteger, a Cast and a Mul,
 * which is also how its dynamic quantiser writes one. */
#include "graph/ops/contrib/attention.h"
#include "graph/ops/contrib/quantised.h"

static edge *integer_sums(parser *p, quantised_edges a, quantised_edges b) {
    return EMIT(p, "MatMulInteger", a.data, b.data, a.zero, b.zero);
}

/* The float32 product, plus a float32 bias, which may be NULL. */
static edge *scaled_product(parser *p, quantised_edges a, quantised_edges b, edge *bias) {
    edge *sums = emit_cast(p, integer_sums(p, a, b), TARN_FLOAT32);
    return emit_optional_sum(p, EMIT(p, "Mul", sums, EMIT(p, "Mul", a.scale, b.scale)), bias);
}

static tarn_status *parse_integer_to_float(parser *p, void *params) {
    (void)params;
    emit_output(p, 0,
                scaled_product(p, quantised_inputs(p, 0, 2, 4), quantised_inputs(p, 1, 3, 5),
                               node_input(p, 6)));
    return NULL;
}

static tarn_status *parse_dynamic_matmul(parser *p, void *params) {
    (void)params;
    edge *a[3];
    emit_several(p, "DynamicQuantizeLinear", EDGES(node_input(p, 0)), NULL, 3, a);
    emit_output(p, 0,
                scaled_product(p, (quantised_edges){a[0], a[1], a[2]}, quantised_inputs(p, 1, 2, 3),
                               node_input(p, 4)));
    return NULL;
}

static tarn_status *parse_attention(parser *p, void *params) {
    (void)params;
    edge *qkv = scaled_product(p, quantised_inputs(p, 0, 3, 6), quantised_inputs(p, 1, 4, 7),
                               node_input(p, 2));
    return emit_projected_attention(p, qkv, node_input(p, 5), node_input(p, 8), NULL);
}

static quantised_edges gemm_operand(parser *p, int index, const char *transposed) {
    static const int64_t swapped[] = {1, 0};
    quantised_edges x = quantised_inputs(p, index, index + 1, index + 2);
    if (attr_int(p, transposed, 0))
        x.data = emit(p, "Transpose", EDGES(x.data), ATTRS(ATTR_INTS("perm", swapped, 2)));
    return x;
}

static tarn_status *parse_gemm(parser *p, void *params) {
    (void)params;
    quantised_edges a = gemm_operand(p, 0, "transA"), b = gemm_operand(p, 3, "transB");
    edge *y_scale = node_input(p, 7), *y_zero = node_input(p, 8);
    REQUIRE(!y_scale == !y_zero, "y_scale and y_zero_point must be given together");
    edge *sums =
        emit_cast(p, emit_optional_sum(p, integer_sums(p, a, b), node_input(p, 6)), TARN_FLOAT32);
    edge *alpha = emit_float(p, attr_float(p, "alpha", 1));
    edge *scale = EMIT(p, "Mul", EMIT(p, "Mul", alpha, a.scale), b.scale);
    /* With all the scales in one factor, it rounds as QLinearMatMul does. */
    edge *y = EMIT(p, "Mul", sums, y_scale ? EMIT(p, "Div", scale, y_scale) : scale);
    emit_output(p, 0, y_scale ? EMIT(p, "QuantizeLinear", y, emit_float(p, 1), y_zero) : y);
    return NULL;
}

enum embedding_input {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    GAMMA,
    BETA,
    MASK,
    SCALES, /* of WORDS to BETA, in their order */
    ZEROS = SCALES + BETA - WORDS + 1,
};

/* The rows are picked first, so the table stays in bytes. With no `ids`, it is the whole input. */
static edge *embedded(parser *p, int table, edge *ids) {
    quantised_edges x = quantised_inputs(p, table, SCALES + table - WORDS, ZEROS + table - WORDS);
    if (ids)
        x.data = EMIT(p, "Gather", x.data, ids);
    return emit_dequantised(p, x);
}

static edge *tokens_in_mask(parser *p, edge *ids) {
    edge *mask = node_input(p, MASK);
    edge *kept = mask ? EMIT(p, "Equal", mask, emit_cast(p, EMIT_INTS(p, 1), TARN_INT32))
                      : EMIT(p, "Less", ids, ids);
    return emit(p, "ReduceSum", EDGES(emit_cast(p, kept, TARN_INT32), EMIT_INTS(p, 1)),
                ATTRS(ATTR_INT("keepdims", 0)));
}

static tarn_status *parse_embedding(parser *p, void *params) {
    (void)params;
    edge *ids = node_input(p, WORD_IDS), *segment_ids = node_input(p, SEGMENT_IDS);
    uint32_t tables = INPUT(WORDS) | INPUT(POSITIONS) | INPUT(GAMMA) | INPUT(BETA) |
                      (segment_ids ? INPUT(SEGMENTS) : 0);
    TRY(require_quantised_inputs(p, tables | tables << (SCALES - WORDS)));
    edge *zero = emit_index(p, 0), *one = emit_index(p, 1);
    edge *positions = EMIT(p, "Range", zero, EMIT(p, "Gather", EMIT(p, "Shape", ids), one), one);
    edge *sum = EMIT(p, "Add", embedded(p, WORDS, ids), embedded(p, POSITIONS, positions));
    if (segment_ids)
        sum = EMIT(p, "Add", sum, embedded(p, SEGMENTS, segment_ids));
    emit_output(p, 0,
                emit(p, "LayerNormalization",
                     EDGES(sum, embedded(p, GAMMA, NULL), embedded(p, BETA, NULL)),
                     ATTRS(ATTR_FLOAT("epsilon", attr_float(p, "epsilon", 1e-12f)))));
    emit_output(p, 1, tokens_in_mask(p, ids));
    return NULL;
}

const op_def quantised_layer_ops[] = {
    MICROSOFT_EXPANDS("MatMulIntegerToFloat", 4, 7, 1, parse_integer_to_float),
    MICROSOFT_EXPANDS("DynamicQuantizeMatMul", 3, 5, 1, parse_dynamic_matmul),
    MICROSOFT_EXPANDS("QGemm", 5, 9, 1, parse_gemm),
    MICROSOFT_EXPANDS("QAttention", 5, 9, 2, parse_attention),
    MICROSOFT_EXPANDS("QEmbedLayerNormalization", 1, 18, 2, parse_embedding),
    {0},
};
