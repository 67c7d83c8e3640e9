#include "graph/ops/nn/normalize.h"

#include "graph/parser.h"

void normalizer_start(normalizer *z, const call *c) {
    const normalize_params *p = c->params;
    walk *kept = &z->kept, *covered = &z->covered;
    const shape *operands[] = {&p->view, &p->scale, &p->bias};
    walk all = {.rank = p->view.rank};
    for (int k = 0; k < 3; k++)
        tensor_broadcast_strides(&(tensor){.shape = *operands[k]}, &p->view, all.strides[k]);
    *kept = *covered = all;
    for (int a = 0; a < all.rank; a++) {
        kept->dims[a] = covered->dims[a] = 1;
        (p->axes >> a & 1 ? covered : kept)->dims[a] = p->view.dims[a];
    }
    walk_simplify(kept);
    walk_simplify(covered);
    z->count = walk_count(covered);
    z->call = c;
}

static tarn_status *parse_stash_type(parser *p, normalize_params *n) {
    n->statistics_type = attr_dtype(p, "stash_type", TARN_FLOAT32);
    return expect_type(&(tensor){.type = n->statistics_type}, "stash_type", TYPES_FLOAT);
}

static tarn_status *parse_layer(parser *p, void *params) {
    normalize_params *n = params;
    n->kind = (normalization)parser_op(p)->variant;
    n->epsilon = attr_float(p, "epsilon", 1e-5f);
    n->axis = attr_int(p, "axis", -1);
    return parse_stash_type(p, n);
}

static tarn_status *infer_trailing_axes(call *c) {
    normalize_params *p = c->params;
    p->view = c->in[0].shape;
    p->scale = c->in[1].shape;
    TRY(resolve_axis(&p->axis, p->view.rank));
    p->axes = (1u << p->view.rank) - (1u << p->axis);
    return expect_broadcast(&c->in[1], "the scale", &p->view);
}

static tarn_status *expect_affine_types(const call *c) {
    TRY(expect_same_type(&c->in[1], "the scale", &c->in[0]));
    return expect_same_type(&c->in[2], "the bias", &c->in[0]);
}

static tarn_status *infer_layer(call *c) {
    normalize_params *p = c->params;
    TRY(expect_affine_types(c));
    TRY(infer_trailing_axes(c));
    p->bias = c->in[2].shape;
    for (int i = 1; i <= 2; i++) {
        c->out[i].type = p->statistics_type;
        for (int64_t a = p->axis; a < p->view.rank; a++)
            c->out[i].shape.dims[a] = 1;
    }
    return expect_broadcast(&c->in[2], "the bias", &p->view);
}

static tarn_status *infer_rms(call *c) {
    TRY(expect_type(&c->in[1], "the scale", TYPES_FLOAT));
    c->out[0].type = c->in[1].type;
    return infer_trailing_axes(c);
}

static tarn_status *parse_instance(parser *p, void *params) {
    ((normalize_params *)params)->epsilon = attr_float(p, "epsilon", 1e-5f);
    return NULL;
}

static tarn_status *parse_group(parser *p, void *params) {
    normalize_params *n = params;
    attr_require(p, "num_groups");
    n->groups = attr_int(p, "num_groups", 1);
    REQUIRE(n->groups > 0, "num_groups is %" PRId64 "; it must be positive", n->groups);
    n->scale_per_group = parser_opset(p) < 21;
    if (!n->scale_per_group)
        TRY(parse_stash_type(p, n));
    return parse_instance(p, params);
}

/* InstanceNormalization, which has no `groups`, makes a group of each channel. */
static tarn_status *infer_group(call *c) {
    normalize_params *p = c->params;
    const shape *x = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    TRY(expect_affine_types(c));
    int64_t channels = x->dims[1], groups = p->groups && channels ? p->groups : channels;
    REQUIRE(!groups || channels % groups == 0,
            "%" PRId64 " channels do not divide into %" PRId64 " groups", channels, groups);
    int64_t members = groups ? channels / groups : 0;
    p->view = (shape){4, {x->dims[0], groups, members, shape_span(x, 2, x->rank)}};
    p->scale = p->bias = (shape){3, {groups, p->scale_per_group ? 1 : members, 1}};
    p->axes = 1u << 2 | 1u << 3;
    p->grouped = true;
    int64_t length = p->scale_per_group ? p->groups : channels;
    TRY(expect_vector(&c->in[1], "the scale", length));
    return expect_vector(&c->in[2], "the bias", length);
}

static tarn_status *parse_lp(parser *p, void *params) {
    normalize_params *n = params;
    int64_t order = attr_int(p, "p", 2);
    REQUIRE(order == 1 || order == 2, "p is %" PRId64 "; expected 1 or 2", order);
    n->kind = order == 1 ? NORMALIZE_L1 : NORMALIZE_L2;
    n->axis_list = (small_list){1, {attr_int(p, "axis", -1)}};
    return NULL;
}

static tarn_status *parse_mean_variance(parser *p, void *params) {
    normalize_params *n = params;
    n->kind = NORMALIZE_MEAN_VARIANCE;
    n->epsilon = parser_opset(p) >= 29 ? attr_float(p, "epsilon", 1e-9f) : 1e-9f;
    n->axis_list = attr_present(p, "axes") ? attr_list(p, "axes") : (small_list){3, {0, 2, 3}};
    return NULL;
}

static tarn_status *infer_listed_axes(call *c) {
    normalize_params *p = c->params;
    p->view = c->in[0].shape;
    TRY(resolve_axes(&p->axis_list, p->view.rank, &p->axes));
    if (!p->axis_list.count)
        p->axes = (1u << p->view.rank) - 1;
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    normalize_params *p = n->params;
    if (!node_has_one_operand(n) || p->axes & 1 || p->view.dims[0] != batch ||
        !shape_repeats_on_first_axis(&p->scale, p->view.rank) ||
        !shape_repeats_on_first_axis(&p->bias, p->view.rank))
        return false;
    p->view.dims[0] = samples;
    return true;
}

#define USING(infer, parse)                                                                        \
    TYPES_FLOAT, infer, PARAMS(parse, normalize_params),                                           \
        .engine = "normalize", .take_samples = take_samples, .flags = OP_WIDENS

const op_def normalize_ops[] = {
    {"LayerNormalization", 17, 2, 3, USING(infer_layer, parse_layer), .max_outputs = 3},
    {"RMSNormalization", 23, 2, 2, USING(infer_rms, parse_layer), .variant = NORMALIZE_RMS},
    {"InstanceNormalization", 1, 3, 3, USING(infer_group, parse_instance)},
    {"GroupNormalization", 18, 3, 3, USING(infer_group, parse_group)},
    {"LpNormalization", 1, 1, 1, USING(infer_listed_axes, parse_lp)},
    {"MeanVarianceNormalization", 9, 1, 1, USING(infer_listed_axes, parse_mean_variance)},
    {0},
};
