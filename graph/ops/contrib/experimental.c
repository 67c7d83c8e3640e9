/* Operators that were experimental in ONNX until it removed them in 1.5. Files of that time still
 * have them, and ONNX Runtime still runs them. */
#include "graph/expand.h"

/* An attribute as a scalar of the input's type. */
static edge *number(parser *p, const char *name, float fallback) {
    return EMIT(p, "CastLike", emit_float(p, attr_float(p, name, fallback)), node_input(p, 0));
}

static edge *input_times(parser *p, const char *factor) {
    return EMIT(p, "Mul", node_input(p, 0), number(p, factor, 1));
}

static tarn_status *parse_scale(parser *p, void *params) {
    (void)params;
    emit_output(p, 0, input_times(p, "scale"));
    return NULL;
}

static tarn_status *parse_affine(parser *p, void *params) {
    (void)params;
    emit_output(p, 0, EMIT(p, "Add", input_times(p, "alpha"), number(p, "beta", 0)));
    return NULL;
}

/* alpha * function(beta * x) */
static tarn_status *give_scaled(parser *p, const char *function) {
    edge *y = EMIT(p, function, input_times(p, "beta"));
    emit_output(p, 0, EMIT(p, "Mul", y, number(p, "alpha", 1)));
    return NULL;
}

static tarn_status *parse_scaled_tanh(parser *p, void *params) {
    (void)params;
    return give_scaled(p, "Tanh");
}

static tarn_status *parse_parametric_softplus(parser *p, void *params) {
    (void)params;
    return give_scaled(p, "Softplus");
}

static tarn_status *parse_image_scaler(parser *p, void *params) {
    (void)params;
    edge *y = input_times(p, "scale");
    tensor bias = attr_tensor(p, "bias", TYPE(FLOAT32));
    if (tensor_present(&bias) && tensor_count(&bias)) {
        bias.shape = (shape){3, {tensor_count(&bias), 1, 1}};
        edge *sum = EMIT(p, "Add", y, EMIT(p, "CastLike", emit_constant(p, &bias), y));
        /* This fails if the bias has made more channels, where broadcasting alone would not. */
        y = emit(p, "Reshape", EDGES(sum, EMIT(p, "Shape", y)), ATTRS(ATTR_INT("allowzero", 1)));
    }
    emit_output(p, 0, y);
    return NULL;
}

/* `border` is left, top, right and bottom. `scale` is the height and width to keep. */
static tarn_status *parse_crop(parser *p, void *params) {
    (void)params;
    small_list border = attr_list(p, "border"), kept = attr_list(p, "scale");
    REQUIRE(border.count == 4, "border has %d values; expected 4", border.count);
    REQUIRE(!kept.count || kept.count == 2, "scale has %d values; expected 2", kept.count);
    for (int i = 0; i < 4; i++)
        REQUIRE(border.values[i] >= 0 && border.values[i] <= MAX_ELEMENTS &&
                    (i >= kept.count || (kept.values[i] >= 0 && kept.values[i] <= MAX_ELEMENTS)),
                "border and scale must be from 0 to 2^40");
    const int64_t *b = border.values;
    edge *x = node_input(p, 0), *starts = EMIT_INTS(p, b[1], b[0]);
    edge *images = emit(p, "Shape", EDGES(x), ATTRS(ATTR_INT("end", 2)));
    edge *plane = emit(p, "Shape", EDGES(x), ATTRS(ATTR_INT("start", 2)));
    edge *sizes = kept.count ? emit_ints(p, kept.values, 2)
                             : EMIT(p, "Sub", plane, EMIT_INTS(p, b[1] + b[3], b[0] + b[2]));
    edge *ends = EMIT(p, "Add", starts, EMIT(p, "Relu", sizes));
    edge *y = EMIT(p, "Slice", x, starts, ends, EMIT_INTS(p, 2, 3));
    /* Slice stops at the image's edge. This makes an error of a crop that goes past it, or whose
     * borders overlap. */
    edge *whole =
        emit(p, "Concat", EDGES(images, EMIT(p, "Abs", sizes)), ATTRS(ATTR_INT("axis", 0)));
    emit_output(p, 0, emit(p, "Reshape", EDGES(y, whole), ATTRS(ATTR_INT("allowzero", 1))));
    return NULL;
}

static tarn_status *parse_dynamic_slice(parser *p, void *params) {
    (void)params;
    emit_output(
        p, 0,
        EMIT(p, "Slice", node_input(p, 0), node_input(p, 1), node_input(p, 2), node_input(p, 3)));
    return NULL;
}

static tarn_status *parse_mean_variance(parser *p, void *params) {
    (void)params;
    static const int64_t with_channels[] = {0, 1, 2, 3}, without[] = {0, 2, 3};
    bool across = attr_flag(p, "across_channels", false);
    const int64_t *axes = across ? with_channels : without;
    size_t count = across ? COUNT_OF(with_channels) : COUNT_OF(without);
    edge *x = node_input(p, 0);
    emit_output(p, 0,
                attr_flag(p, "normalize_variance", true)
                    ? emit(p, parser_op(p)->name, EDGES(x), ATTRS(ATTR_INTS("axes", axes, count)))
                    : EMIT(p, "Sub", x, EMIT(p, "ReduceMean", x, emit_ints(p, axes, count))));
    return NULL;
}

const op_def experimental_ops[] = {
    {"Scale", 1, 1, 1, .parse = parse_scale},
    {"Affine", 1, 1, 1, .parse = parse_affine},
    {"ScaledTanh", 1, 1, 1, .parse = parse_scaled_tanh},
    {"ParametricSoftplus", 1, 1, 1, .parse = parse_parametric_softplus},
    {"ImageScaler", 1, 1, 1, .parse = parse_image_scaler},
    {"Crop", 1, 1, 1, .parse = parse_crop},
    {"DynamicSlice", 1, 3, 4, .parse = parse_dynamic_slice},
    {"MeanVarianceNormalization", 1, 1, 1, .parse = parse_mean_variance, .until = 8},
    {0},
};
