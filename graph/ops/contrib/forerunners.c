/* Operators that ONNX Runtime had before ONNX did. */
#include "graph/ops/contrib/microsoft.h"

static edge_list all_inputs(const parser *p, edge **room, int count) {
    for (int i = 0; i < count; i++)
        room[i] = node_input(p, i);
    return (edge_list){room, count};
}

/* Hands the node to the standard operator of its name. */
static void emit_twin(parser *p, const attribute *attributes) {
    const op_def *op = parser_op(p);
    edge *in[6], *out[2];
    int count = parser_has_output(p, 1) ? 2 : 1;
    emit_several(p, op->name, all_inputs(p, in, op->max_inputs), attributes, count, out);
    for (int i = 0; i < count; i++)
        emit_output(p, i, out[i]);
}

static tarn_status *expand_gather_nd(parser *p, void *params) {
    (void)params;
    edge *indices = emit_cast(p, node_input(p, 1), TARN_INT64);
    emit_output(p, 0, EMIT(p, "GatherND", node_input(p, 0), indices));
    return NULL;
}

static tarn_status *expand_trilu(parser *p, void *params) {
    (void)params;
    emit_twin(p, ATTRS(ATTR_FORWARD("upper")));
    return NULL;
}

static tarn_status *expand_grid_sample(parser *p, void *params) {
    (void)params;
    static const char *const modes[] = {"linear", "nearest", "cubic"};
    const char *mode = modes[attr_choice(p, "mode", "bilinear|nearest|bicubic")];
    emit_twin(p, ATTRS(ATTR_STRING("mode", mode), ATTR_FORWARD("padding_mode"),
                       ATTR_FORWARD("align_corners")));
    return NULL;
}

static tarn_status *expand_linear_attention(parser *p, void *params) {
    (void)params;
    emit_twin(p, ATTRS(ATTR_FORWARD("q_num_heads"), ATTR_FORWARD("kv_num_heads"),
                       ATTR_FORWARD("scale"), ATTR_FORWARD("update_rule"),
                       ATTR_FORWARD("chunk_size")));
    return refuse_unless(p, "state_window", 0);
}

static tarn_status *expand_causal_conv(parser *p, void *params) {
    (void)params;
    emit_twin(p, ATTRS(ATTR_FORWARD("activation")));
    TRY(refuse_unless(p, "ndim", 1));
    TRY(refuse_unless(p, "dilation", 1));
    TRY(refuse_unless(p, "channels_last", 0));
    return refuse_unless(p, "state_window", 0);
}

static edge *emit_scalar(parser *p, edge *e) {
    return e ? EMIT(p, "Squeeze", e) : NULL;
}

static tarn_status *expand_range(parser *p, void *params) {
    (void)params;
    edge *start = emit_scalar(p, node_input(p, 0)), *step = emit_scalar(p, node_input(p, 2));
    step = step ? step : EMIT(p, "CastLike", emit_float(p, 1), start);
    emit_output(p, 0, EMIT(p, "Range", start, emit_scalar(p, node_input(p, 1)), step));
    return NULL;
}

static edge *emit_list(parser *p, edge *e) {
    return EMIT(p, "Reshape", emit_cast(p, e, TARN_INT64), EMIT_INTS(p, -1));
}

static tarn_status *expand_dims(parser *p, void *params) {
    (void)params;
    emit_output(p, 0, EMIT(p, "Unsqueeze", node_input(p, 0), emit_list(p, node_input(p, 1))));
    return NULL;
}

static tarn_status *expand_pad(parser *p, void *params) {
    (void)params;
    edge *pads = emit_list(p, node_input(p, 1)), *value = emit_scalar(p, node_input(p, 2));
    emit_output(p, 0,
                emit(p, "Pad", EDGES(node_input(p, 0), pads, value), ATTRS(ATTR_FORWARD("mode"))));
    return NULL;
}

static tarn_status *expand_unique(parser *p, void *params) {
    (void)params;
    edge *out[4];
    emit_several(p, "Unique", EDGES(node_input(p, 0)), ATTRS(ATTR_INT("sorted", 0)), 4, out);
    emit_output(p, 0, out[0]);
    emit_output(p, 1, out[2]);
    emit_output(p, 2, out[3]);
    return NULL;
}

const op_def microsoft_forerunner_ops[] = {
    MICROSOFT_EXPANDS("GatherND", 2, 2, 1, expand_gather_nd),
    MICROSOFT_EXPANDS("Trilu", 1, 2, 1, expand_trilu),
    MICROSOFT_EXPANDS("GridSample", 2, 2, 1, expand_grid_sample),
    MICROSOFT_EXPANDS("LinearAttention", 3, 6, 2, expand_linear_attention),
    MICROSOFT_EXPANDS("CausalConvWithState", 2, 4, 2, expand_causal_conv),
    MICROSOFT_EXPANDS("Range", 2, 3, 1, expand_range),
    MICROSOFT_EXPANDS("ExpandDims", 2, 2, 1, expand_dims),
    MICROSOFT_EXPANDS("Pad", 2, 3, 1, expand_pad),
    MICROSOFT_EXPANDS("Unique", 1, 1, 3, expand_unique),
    {0},
};
