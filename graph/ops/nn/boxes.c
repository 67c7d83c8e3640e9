#include "graph/ops/nn/boxes.h"

#include "graph/parser.h"

/* Work grows with its square, and nothing in the tensors' sizes bounds it. */
enum { MAX_SAMPLING_RATIO = 1024 };

static tarn_status *parse_roi_align(parser *p, void *params) {
    roi_params *r = params;
    r->bins[0] = attr_int(p, "output_height", 1);
    r->bins[1] = attr_int(p, "output_width", 1);
    r->scale = attr_float(p, "spatial_scale", 1);
    r->sampling_ratio = attr_int(p, "sampling_ratio", 0);
    r->takes_max = attr_choice(p, "mode", "avg|max");
    r->half_pixel = parser_opset(p) >= 16 && !attr_choice(p, "coordinate_transformation_mode",
                                                          "half_pixel|output_half_pixel");
    REQUIRE(r->bins[0] > 0 && r->bins[1] > 0, "output_height and output_width must be positive");
    REQUIRE(r->sampling_ratio >= 0 && r->sampling_ratio <= MAX_SAMPLING_RATIO,
            "sampling_ratio is %" PRId64 "; it must be from 0 to %d", r->sampling_ratio,
            MAX_SAMPLING_RATIO);
    return NULL;
}

static tarn_status *parse_roi_pool(parser *p, void *params) {
    small_list bins = attr_list(p, "pooled_shape");
    *(roi_params *)params =
        (roi_params){{bins.values[0], bins.values[1]}, attr_float(p, "spatial_scale", 1)};
    REQUIRE(bins.count == 2 && bins.values[0] > 0 && bins.values[1] > 0,
            "pooled_shape must be a positive height and width");
    return NULL;
}

/* The variant is the number of values for each region. */
static tarn_status *infer_roi(call *c) {
    const roi_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the input", 4, 4));
    TRY(expect_same_type(&c->in[1], "rois", &c->in[0]));
    TRY(expect_rank(&c->in[1], "rois", 2, 2));
    int64_t regions = c->in[1].shape.dims[0];
    TRY(expect_shape(&c->in[1], "rois", &(shape){2, {regions, c->op->variant}}));
    TRY(expect_type(call_input(c, 2), "batch_indices", TYPE(INT64)));
    TRY(expect_vector(call_input(c, 2), "batch_indices", regions));
    c->out[0].shape = (shape){4, {regions, c->in[0].shape.dims[1], p->bins[0], p->bins[1]}};
    return NULL;
}

static tarn_status *parse_suppression(parser *p, void *params) {
    ((suppression_params *)params)->centred = attr_flag(p, "center_point_box", false);
    return NULL;
}

const op_def box_ops[] = {
    {"RoiAlign", 10, 3, 3, TYPES_FLOAT, infer_roi, PARAMS(parse_roi_align, roi_params),
     .variant = 4, .flags = OP_WIDENS},
    {"MaxRoiPool", 1, 2, 2, TYPES_FLOAT, infer_roi, PARAMS(parse_roi_pool, roi_params),
     .variant = 5},
    {"NonMaxSuppression", 10, 2, 5, TYPE(FLOAT32), PARAMS(parse_suppression, suppression_params),
     .flags = OP_DYNAMIC},
    {0},
};
