/* ONNX Runtime's QLinear operators. Each is its standard twin between DequantizeLinear and
 * QuantizeLinear, so a QOperator file becomes the graph that its QDQ form would be. */
#include "graph/ops/contrib/quantised.h"

#include "graph/ops/nn/window_attributes.h"

tarn_status *require_quantised_inputs(const parser *p, uint32_t inputs) {
    for (int i = 0; i < 32; i++)
        REQUIRE(!input_in(i, inputs) || parser_has_input(p, i), "input %d is required, but missing",
                i);
    return NULL;
}

/* Fails unless there is one element, where DequantizeLinear would take one for each channel. */
static edge *as_scalar(parser *p, edge *e) {
    if (!e || (edge_is_constant(e) && tensor_count(&e->tensor) == 1))
        return e;
    return EMIT(p, "Reshape", e, EMIT_INTS(p, 1));
}

edge *emit_dequantised(parser *p, quantised_edges x) {
    return emit(p, "DequantizeLinear", EDGES(x.data, as_scalar(p, x.scale), as_scalar(p, x.zero)),
                ATTRS(ATTR_INT("output_dtype", TARN_FLOAT32)));
}

/* An input that is followed by its scale and its zero point. */
static edge *real_input(parser *p, int index) {
    return emit_dequantised(p, quantised_inputs(p, index, index + 1, index + 2));
}

/* By the scale at input `scale` and the zero point after it, or else to the type of input 0. */
static edge *requantised(parser *p, edge *real, int scale) {
    edge *zero = as_scalar(p, node_input(p, scale + 1));
    if (!zero)
        zero = EMIT(p, "CastLike", emit_float(p, 0), node_input(p, 0));
    return EMIT(p, "QuantizeLinear", real, as_scalar(p, node_input(p, scale)), zero);
}

static tarn_status *give_requantised(parser *p, edge *real, int scale) {
    TRY(require_quantised_inputs(p, INPUT(scale)));
    emit_output(p, 0, requantised(p, real, scale));
    return NULL;
}

static const char *twin_name(const parser *p) {
    return parser_op(p)->name + sizeof "QLinear" - 1;
}

static tarn_status *parse_conversion(parser *p, void *params) {
    (void)params;
    emit_output(p, 0,
                emit(p, parser_op(p)->name,
                     EDGES(node_input(p, 0), node_input(p, 1), node_input(p, 2)),
                     ATTRS(ATTR_FORWARD("axis"))));
    return NULL;
}

static tarn_status *parse_activation(parser *p, void *params) {
    (void)params;
    return give_requantised(
        p, emit(p, twin_name(p), EDGES(real_input(p, 0)), ATTRS(ATTR_FORWARD("alpha"))), 3);
}

static tarn_status *parse_arithmetic(parser *p, void *params) {
    (void)params;
    TRY(require_quantised_inputs(p, INPUT(3) | INPUT(4)));
    return give_requantised(p, EMIT(p, twin_name(p), real_input(p, 0), real_input(p, 3)), 6);
}

static tarn_status *parse_where(parser *p, void *params) {
    (void)params;
    return give_requantised(
        p, EMIT(p, "Where", node_input(p, 0), real_input(p, 1), real_input(p, 4)), 7);
}

static tarn_status *parse_concat(parser *p, void *params) {
    (void)params;
    int inputs = parser_input_count(p), parts = inputs / 3;
    REQUIRE(inputs % 3 == 2,
            "it has %d inputs; expected a scale and a zero point, then three for each part",
            inputs);
    edge **reals;
    NEW(parser_region(p), reals, (size_t)parts);
    for (int i = 0; i < parts; i++)
        reals[i] = real_input(p, 2 + 3 * i);
    return give_requantised(
        p, emit(p, "Concat", (edge_list){reals, parts}, ATTRS(ATTR_FORWARD("axis"))), 0);
}

static tarn_status *parse_softmax(parser *p, void *params) {
    (void)params;
    attr_require(p, "opset");
    const attribute *axis = ATTRS(ATTR_INT("axis", attr_int(p, "axis", -1)));
    edge *x = real_input(p, 0);
    if (attr_int(p, "opset", 0) >= 13)
        return give_requantised(p, emit(p, "Softmax", EDGES(x), axis), 3);
    edge *rows = EMIT(p, "Softmax", emit(p, "Flatten", EDGES(x), axis));
    return give_requantised(
        p, emit(p, "Reshape", EDGES(rows, EMIT(p, "Shape", x)), ATTRS(ATTR_INT("allowzero", 1))),
        3);
}

/* ---- Windows. Their data may be channels-last, which ONNX says with a Transpose each side. ----
 */

#define WINDOW_ATTRIBUTES                                                                          \
    ATTR_FORWARD("auto_pad"), ATTR_FORWARD("kernel_shape"), ATTR_FORWARD("strides"),               \
        ATTR_FORWARD("dilations"), ATTR_FORWARD("pads")

/* `rank` is 0 for data that is in ONNX's order already. */
static edge *move_channels(parser *p, edge *x, int rank, bool to_last) {
    int64_t order[MAX_RANK];
    for (int position = 0; position < rank; position++) {
        int axis = layout_axis(LAYOUT_CHANNELS_LAST, rank, position);
        order[to_last ? position : axis] = to_last ? axis : position;
    }
    return rank ? emit(p, "Transpose", EDGES(x), ATTRS(ATTR_INTS("perm", order, (size_t)rank))) : x;
}

/* The data's rank if it is channels-last, else 0. `weight` may be NULL. */
static tarn_status *rank_to_move(parser *p, bool channels_last, const edge *weight, int *rank) {
    window w = {0};
    TRY(parse_window(p, &w));
    *rank = !channels_last             ? 0
            : w.rank                   ? w.rank + 2
            : edge_is_constant(weight) ? weight->tensor.shape.rank
                                       : 0;
    REQUIRE(*rank || !channels_last, "kernel_shape is needed to tell where the channels are");
    return NULL;
}

static tarn_status *parse_conv(parser *p, void *params) {
    (void)params;
    int rank;
    TRY(rank_to_move(p, attr_flag(p, "channels_last", false), node_input(p, 3), &rank));
    edge *in[9] = {move_channels(p, node_input(p, 0), rank, false)};
    for (int i = 1; i < (int)COUNT_OF(in); i++)
        in[i] = node_input(p, i);
    edge *y = emit(p, "QLinearConv", (edge_list){in, COUNT_OF(in)},
                   ATTRS(WINDOW_ATTRIBUTES, ATTR_FORWARD("group")));
    emit_output(p, 0, move_channels(p, y, rank, true));
    return NULL;
}

static tarn_status *parse_max_pool(parser *p, void *params) {
    (void)params;
    int rank;
    TRY(rank_to_move(p, true, NULL, &rank));
    edge *y = emit(p, "MaxPool", EDGES(move_channels(p, node_input(p, 0), rank, false)),
                   ATTRS(WINDOW_ATTRIBUTES, ATTR_FORWARD("ceil_mode")));
    emit_output(p, 0, move_channels(p, y, rank, true));
    return NULL;
}

/* The pool absorbs the two Transposes, as they are next to it. */
static tarn_status *parse_average_pool(parser *p, void *params) {
    (void)params;
    int rank;
    TRY(rank_to_move(p, attr_flag(p, "channels_last", false), NULL, &rank));
    edge *y = emit(
        p, "AveragePool", EDGES(move_channels(p, real_input(p, 0), rank, false)),
        ATTRS(WINDOW_ATTRIBUTES, ATTR_FORWARD("ceil_mode"), ATTR_FORWARD("count_include_pad")));
    return give_requantised(p, move_channels(p, y, rank, true), 3);
}

static edge *sizes_of(parser *p, edge *x, int64_t start, int64_t end) {
    return emit(p, "Shape", EDGES(x), ATTRS(ATTR_INT("start", start), ATTR_INT("end", end)));
}

/* `x`, with the first and last sizes of `like` and `middle` between them. */
static edge *with_middle(parser *p, edge *x, edge *like, edge *middle) {
    edge *sizes =
        emit(p, "Concat", EDGES(sizes_of(p, like, 0, 1), middle, sizes_of(p, like, -1, MAX_RANK)),
             ATTRS(ATTR_INT("axis", 0)));
    return emit(p, "Reshape", EDGES(x, sizes), ATTRS(ATTR_INT("allowzero", 1)));
}

static tarn_status *parse_global_average_pool(parser *p, void *params) {
    (void)params;
    if (!attr_flag(p, "channels_last", false))
        return give_requantised(p, EMIT(p, "GlobalAveragePool", real_input(p, 0)), 3);
    /* The rank is not known yet, so the spatial axes are pooled as one. Only bytes are reshaped. */
    edge *x = node_input(p, 0), *spatial = sizes_of(p, x, 1, -1);
    edge *pixels = move_channels(p, with_middle(p, x, x, EMIT(p, "ReduceProd", spatial)), 3, false);
    quantised_edges moved = quantised_inputs(p, 0, 1, 2);
    moved.data = pixels;
    TRY(require_quantised_inputs(p, INPUT(3)));
    edge *y = requantised(p, EMIT(p, "GlobalAveragePool", emit_dequantised(p, moved)), 3);
    edge *ones = EMIT(p, "Expand", EMIT_INTS(p, 1), EMIT(p, "Shape", spatial));
    emit_output(p, 0, with_middle(p, move_channels(p, y, 3, true), x, ones));
    return NULL;
}

const op_def quantised_ops[] = {
    MICROSOFT_EXPANDS("QuantizeLinear", 2, 3, 1, parse_conversion),
    MICROSOFT_EXPANDS("DequantizeLinear", 2, 3, 1, parse_conversion),
    MICROSOFT_EXPANDS("QLinearSigmoid", 2, 5, 1, parse_activation),
    MICROSOFT_EXPANDS("QLinearLeakyRelu", 2, 5, 1, parse_activation),
    MICROSOFT_EXPANDS("QLinearAdd", 2, 8, 1, parse_arithmetic),
    MICROSOFT_EXPANDS("QLinearMul", 2, 8, 1, parse_arithmetic),
    MICROSOFT_EXPANDS("QLinearWhere", 9, 9, 1, parse_where),
    MICROSOFT_EXPANDS("QLinearConcat", 5, VARIADIC, 1, parse_concat),
    MICROSOFT_EXPANDS("QLinearSoftmax", 2, 5, 1, parse_softmax),
    MICROSOFT_EXPANDS("QLinearConv", 8, 9, 1, parse_conv),
    MICROSOFT_EXPANDS("NhwcMaxPool", 1, 1, 1, parse_max_pool),
    MICROSOFT_EXPANDS("QLinearAveragePool", 2, 5, 1, parse_average_pool),
    MICROSOFT_EXPANDS("QLinearGlobalAveragePool", 2, 5, 1, parse_global_average_pool),
    {0},
};
