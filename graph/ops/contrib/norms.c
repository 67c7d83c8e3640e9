/* ONNX Runtime's normalisations, with the sums and look-ups that it puts before them. */
#include "graph/ops/contrib/microsoft.h"
#include "graph/ops/nn/normalize.h"

enum { MEAN = 1, FACTOR, SUM };

static tarn_status *read_epsilon(parser *p, float fallback, float *epsilon) {
    *epsilon = attr_float(p, "epsilon", fallback);
    REQUIRE(*epsilon >= 0, "epsilon is %g; it must not be negative", (double)*epsilon);
    return NULL;
}

/* The result, the means and the factors. RMSNormalization does not give the last two. */
static void emit_with_statistics(parser *p, normalize_params n, edge_list inputs, edge **outputs) {
    n.statistics_type = TARN_FLOAT32;
    emit_row(p, op_find_first("", "LayerNormalization"), &n, inputs, 3, outputs);
}

static edge *emit_norm(parser *p, const normalize_params *n, edge_list inputs) {
    return emit(p, n->kind == NORMALIZE_RMS ? "RMSNormalization" : "LayerNormalization", inputs,
                ATTRS(ATTR_FLOAT("epsilon", n->epsilon), ATTR_INT("axis", n->axis)));
}

static tarn_status *expand_simplified(parser *p, void *params) {
    (void)params;
    normalize_params n = {NORMALIZE_RMS, .axis = attr_int(p, "axis", -1)};
    TRY(read_epsilon(p, 1e-5f, &n.epsilon));
    tarn_dtype stash = attr_dtype(p, "stash_type", TARN_FLOAT32);
    TRY(expect_type(&(tensor){.type = stash}, "stash_type", TYPES_FLOAT));
    edge *x = node_input(p, 0), *scale = node_input(p, 1), *out[3];
    emit_output(p, 0, emit_norm(p, &n, EDGES(x, scale)));
    if (parser_has_output(p, 1)) {
        emit_with_statistics(p, n, EDGES(x, EMIT(p, "CastLike", scale, x)), out);
        emit_output(p, 1, emit_cast(p, out[FACTOR], stash));
    }
    return NULL;
}

static tarn_status *expand_skip(parser *p, normalization kind, edge *beta, edge *bias) {
    normalize_params n = {kind, .axis = -1};
    TRY(read_epsilon(p, 1e-12f, &n.epsilon));
    /* In this order both sums can join the product that made the input. */
    edge *sum = EMIT(p, "Add", emit_optional_sum(p, node_input(p, 0), bias), node_input(p, 1));
    edge *out[3] = {0};
    edge_list inputs = EDGES(sum, node_input(p, 2), beta);
    if (parser_has_output(p, MEAN) || parser_has_output(p, FACTOR))
        emit_with_statistics(p, n, inputs, out);
    else
        out[0] = emit_norm(p, &n, inputs);
    for (int i = 0; i < SUM; i++)
        emit_output(p, i, out[i]);
    emit_output(p, SUM, sum);
    return NULL;
}

static tarn_status *expand_skip_layer(parser *p, void *params) {
    (void)params;
    return expand_skip(p, NORMALIZE_STANDARD, node_input(p, 3), node_input(p, 4));
}

static tarn_status *expand_skip_simplified(parser *p, void *params) {
    (void)params;
    return expand_skip(p, NORMALIZE_RMS, NULL, node_input(p, 3));
}

/* Each stretch of the input that is as long as the scale is normalised on its own. */
static tarn_status *expand_gated(parser *p, void *params) {
    (void)params;
    normalize_params n = {NORMALIZE_RMS, .axis = -1};
    TRY(read_epsilon(p, 1e-5f, &n.epsilon));
    bool sigmoid = attr_choice(p, "activation", "silu|swish|sigmoid") == 2;
    edge *x = node_input(p, 0), *scale = node_input(p, 1);
    edge *rows = emit(p, "Concat", EDGES(EMIT_INTS(p, -1), EMIT(p, "Shape", scale)),
                      ATTRS(ATTR_INT("axis", 0)));
    edge *y = emit_norm(p, &n, EDGES(EMIT(p, "Reshape", x, rows), scale));
    y = emit(p, "Reshape", EDGES(y, EMIT(p, "Shape", x)), ATTRS(ATTR_INT("allowzero", 1)));
    emit_output(p, 0, EMIT(p, "Mul", y, EMIT(p, sigmoid ? "Sigmoid" : "Swish", node_input(p, 2))));
    return NULL;
}

enum { IDS, SEGMENTS, WORD_TABLE, POSITION_TABLE, SEGMENT_TABLE, GAMMA, BETA, MASK, POSITIONS };

/* The ones in each row of the mask; zeros if there is no mask. */
static edge *emit_mask_index(parser *p, edge *dims) {
    edge *mask = node_input(p, MASK), *counts;
    if (mask) {
        edge *ones = EMIT(p, "Equal", mask, EMIT(p, "CastLike", EMIT_INTS(p, 1), mask));
        counts = emit(p, "ReduceSum", EDGES(emit_cast(p, ones, TARN_INT32), EMIT_INTS(p, 1)),
                      ATTRS(ATTR_INT("keepdims", 0)));
    } else {
        counts = EMIT(p, "ConstantOfShape", EMIT(p, "Gather", dims, EMIT_INTS(p, 0)));
    }
    return emit_cast(p, counts, TARN_INT32);
}

static tarn_status *expand_embed(parser *p, void *params) {
    (void)params;
    normalize_params n = {NORMALIZE_STANDARD, .axis = -1};
    TRY(read_epsilon(p, 1e-12f, &n.epsilon));
    attr_int(p, "mask_index_type", 0); /* it only says whether output 1 is there */
    for (int i = WORD_TABLE; i <= BETA; i++)
        REQUIRE(i == SEGMENT_TABLE || node_input(p, i), "input %d is required, but missing", i);
    REQUIRE(!node_input(p, SEGMENTS) == !node_input(p, SEGMENT_TABLE),
            "segment_ids and segment_embedding must be given together");
    edge *dims = EMIT(p, "Shape", node_input(p, IDS)), *positions = node_input(p, POSITIONS);
    if (!positions)
        positions = EMIT(p, "Range", emit_index(p, 0), EMIT(p, "Gather", dims, emit_index(p, 1)),
                         emit_index(p, 1));
    edge *sum = EMIT(p, "Gather", node_input(p, WORD_TABLE), node_input(p, IDS));
    sum = EMIT(p, "Add", sum, EMIT(p, "Gather", node_input(p, POSITION_TABLE), positions));
    if (node_input(p, SEGMENTS))
        sum = EMIT(p, "Add", sum,
                   EMIT(p, "Gather", node_input(p, SEGMENT_TABLE), node_input(p, SEGMENTS)));
    emit_output(p, 0, emit_norm(p, &n, EDGES(sum, node_input(p, GAMMA), node_input(p, BETA))));
    if (parser_has_output(p, 1))
        emit_output(p, 1, emit_mask_index(p, dims));
    emit_output(p, 2, sum);
    return NULL;
}

const op_def microsoft_norm_ops[] = {
    {"SimplifiedLayerNormalization", 1, 2, 2, .parse = expand_simplified, .max_outputs = 2},
    MICROSOFT_EXPANDS("SkipLayerNormalization", 3, 5, 4, expand_skip_layer),
    MICROSOFT_EXPANDS("SkipSimplifiedLayerNormalization", 3, 4, 4, expand_skip_simplified),
    MICROSOFT_EXPANDS("GatedRMSNorm", 3, 3, 1, expand_gated),
    MICROSOFT_EXPANDS("EmbedLayerNormalization", 1, 9, 3, expand_embed),
    {0},
};
