#include "graph/ops/nn/resize.h"

#include "graph/parser.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { RESIZE, UPSAMPLE };

/* Exporters also write their own framework's names, and in capitals. `choices` are the opset's. */
static resize_mode parse_mode(parser *p, const char *choices) {
    static const struct {
        const char *name;
        resize_mode mode;
    } spellings[] = {{"nearest", RESIZE_NEAREST}, {"linear", RESIZE_LINEAR},
                     {"bilinear", RESIZE_LINEAR}, {"trilinear", RESIZE_LINEAR},
                     {"cubic", RESIZE_CUBIC},     {"bicubic", RESIZE_CUBIC}};
    const char *given = attr_string(p, "mode", "nearest"), *listed = strstr(choices, given);
    if (listed && (listed == choices || listed[-1] == '|'))
        return (resize_mode)attr_choice(p, "mode", choices);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        resize_mode mode = spellings[i].mode;
        if (!strcasecmp(given, spellings[i].name) &&
            (mode != RESIZE_CUBIC || strstr(choices, "cubic"))) {
            parser_tolerate(p, "mode is not spelt as in this opset; it is read by its meaning");
            return mode;
        }
    }
    return (resize_mode)attr_choice(p, "mode", choices);
}

static tarn_status *parse_early_resize(parser *p, void *params) {
    resize_params *r = params;
    bool first = parser_op(p)->since == 1;
    r->mode = parse_mode(p, first ? "nearest|bilinear" : "nearest|linear");
    if (parser_op(p)->variant == UPSAMPLE && parser_opset(p) > 9)
        parser_tolerate(p, "it was removed in opset 10; it is read as in opset 9");
    r->mapping = MAP_ASYMMETRIC;
    r->rounding = NEAREST_BY_SCALE;
    if (first) {
        attr_require(p, "height_scale");
        attr_require(p, "width_scale");
        r->fixed_scales[0] = r->fixed_scales[1] = 1;
        r->fixed_scales[2] = attr_float(p, "height_scale", 1);
        r->fixed_scales[3] = attr_float(p, "width_scale", 1);
    } else if (parser_opset(p) < 9) {
        attr_as_input(p, "scales", 1, TYPE(FLOAT32));
    }
    return NULL;
}

static tarn_status *parse_resize(parser *p, void *params) {
    resize_params *r = params;
    r->mode = parse_mode(p, "nearest|linear|cubic");
    r->mapping = (resize_mapping)attr_choice(
        p, "coordinate_transformation_mode",
        "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
        "tf_half_pixel_for_nn|tf_crop_and_resize");
    r->rounding = (resize_rounding)attr_choice(p, "nearest_mode",
                                               "round_prefer_floor|round_prefer_ceil|floor|ceil");
    r->exclude_outside = attr_flag(p, "exclude_outside", false);
    r->cubic_a = attr_float(p, "cubic_coeff_a", -0.75f);
    r->outside_value = attr_float(p, "extrapolation_value", 0);
    if (parser_opset(p) >= 18) {
        r->antialias = attr_flag(p, "antialias", false) && r->mode != RESIZE_NEAREST;
        r->fit = (resize_fit)attr_choice(p, "keep_aspect_ratio_policy",
                                         "stretch|not_larger|not_smaller");
        r->listed_axes = attr_list(p, "axes");
    }
    return NULL;
}

/* Starts every axis as unchanged, and lists those that the inputs speak of. */
static tarn_status *start_axes(call *c, small_list *axes) {
    resize_params *p = c->params;
    const shape *in = &c->in[0].shape;
    if (p->mode != RESIZE_NEAREST || p->mapping == MAP_CROP)
        TRY(expect_type(&c->in[0], "the input", TYPES_REAL));
    *axes = (small_list){.count = in->rank};
    for (int a = 0; a < in->rank; a++) {
        p->axes[a] = (resize_axis){in->dims[a], in->dims[a], 1, 1, 0, 1};
        axes->values[a] = a;
    }
    if (!p->listed_axes.count)
        return NULL;
    *axes = p->listed_axes;
    return resolve_axes(axes, in->rank, NULL);
}

static tarn_status *set_length(resize_axis *a, double length) {
    if (length > (double)MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "the output size overflows the limit of 2^40 elements");
    a->out = (int64_t)length;
    return NULL;
}

static tarn_status *apply_scales(call *c, const tensor *scales, const small_list *axes) {
    resize_params *p = c->params;
    TRY(expect_type(scales, "scales", TYPE(FLOAT32)));
    TRY(expect_vector(scales, "scales", axes->count));
    for (int i = 0; i < axes->count; i++) {
        resize_axis *a = &p->axes[axes->values[i]];
        a->to = tensor_real(scales, i);
        REQUIRE(a->to > 0 && isfinite(a->to), "scales holds %g; it must be positive and finite",
                a->to);
        REQUIRE(c->op->variant != UPSAMPLE || a->to >= 1, "scales holds %g; it must be at least 1",
                a->to);
        /* A scale has float32's precision: 10 times 0.7 is to give 7, not 6. */
        double length = (double)a->in * a->to;
        TRY(set_length(a, length < 0x1p24 ? (float)length : length));
    }
    return NULL;
}

static tarn_status *apply_sizes(resize_params *p, const tensor *sizes, const small_list *axes) {
    shape wanted;
    TRY(expect_vector(sizes, "sizes", axes->count));
    TRY(read_shape(sizes, "sizes", &wanted));
    resize_axis chosen = {0};
    for (int i = 0; i < axes->count; i++) {
        resize_axis *a = &p->axes[axes->values[i]];
        REQUIRE(a->in || !wanted.dims[i], "axis %" PRId64 " has no elements to resize",
                axes->values[i]);
        if (!a->in)
            continue;
        *a = (resize_axis){a->in, wanted.dims[i], (double)wanted.dims[i], (double)a->in, 0, 1};
        bool larger = a->to * chosen.from > chosen.to * a->from;
        if (!chosen.in || larger == (p->fit == FIT_NOT_SMALLER))
            chosen = *a;
    }
    for (int i = 0; i < axes->count && p->fit != FIT_STRETCH && chosen.in; i++) {
        resize_axis *a = &p->axes[axes->values[i]];
        a->to = chosen.to;
        a->from = chosen.from;
        TRY(set_length(a, (double)a->in * a->to / a->from + 0.5));
    }
    return NULL;
}

static tarn_status *apply_crop(resize_params *p, const tensor *roi, const small_list *axes) {
    REQUIRE(tensor_present(roi), "tf_crop_and_resize needs roi");
    TRY(expect_type(roi, "roi", TYPES_FLOAT));
    TRY(expect_vector(roi, "roi", 2 * axes->count));
    for (int i = 0; i < axes->count; i++) {
        resize_axis *a = &p->axes[axes->values[i]];
        a->crop_begin = tensor_real(roi, i);
        a->crop_end = tensor_real(roi, axes->count + i);
    }
    return NULL;
}

static void set_output(call *c) {
    const resize_params *p = c->params;
    for (int a = 0; a < c->out[0].shape.rank; a++)
        c->out[0].shape.dims[a] = p->axes[a].out;
}

static tarn_status *infer_early_resize(call *c) {
    resize_params *p = c->params;
    tensor fixed = {TARN_FLOAT32, .shape = {1, {4}}, .data = p->fixed_scales};
    small_list axes;
    TRY(start_axes(c, &axes));
    TRY(apply_scales(c, c->inputs > 1 ? &c->in[1] : &fixed, &axes));
    set_output(c);
    return NULL;
}

static tarn_status *infer_resize(call *c) {
    resize_params *p = c->params;
    const tensor *scales = &c->in[2], *sizes = &c->in[3];
    /* Opset 11 has no way to leave scales out but to give it empty. */
    bool scaled = tensor_present(scales) && tensor_count(scales);
    bool sized = tensor_present(sizes) && tensor_count(sizes);
    REQUIRE(scaled != sized, "exactly one of scales and sizes must be given");
    small_list axes;
    TRY(start_axes(c, &axes));
    TRY(scaled ? apply_scales(c, scales, &axes) : apply_sizes(p, sizes, &axes));
    if (p->mapping == MAP_CROP)
        TRY(apply_crop(p, &c->in[1], &axes));
    set_output(c);
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    resize_params *p = n->params;
    if (!node_has_one_operand(n) || !resize_keeps_axis(p, 0))
        return false;
    p->axes->in = p->axes->out = samples;
    return true;
}

#define EARLY                                                                                      \
    TYPES_ALL, infer_early_resize, PARAMS(parse_early_resize, resize_params),                      \
        .take_samples = take_samples, .flags = OP_WIDENS

const op_def resize_ops[] = {
    {"Upsample", 1, 1, 1, EARLY, .engine = "Resize", .variant = UPSAMPLE, .until = 6},
    {"Upsample", 7, 2, 2, EARLY, .engine = "Resize", .variant = UPSAMPLE, .value_inputs = INPUT(1)},
    {"Resize", 10, 2, 2, EARLY, .until = 10, .value_inputs = INPUT(1)},
    {"Resize", 11, 1, 4, TYPES_ALL, infer_resize, PARAMS(parse_resize, resize_params),
     .value_inputs = INPUT(1) | INPUT(2) | INPUT(3), .take_samples = take_samples,
     .flags = OP_WIDENS},
    {0},
};
