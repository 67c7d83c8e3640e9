#include "graph/ops/nn/channel_norm.h"

#include "graph/parser.h"

static tarn_status *parse_batch_norm(parser *p, void *params) {
    batch_norm_params *norm = params;
    norm->epsilon = attr_float(p, "epsilon", 1e-5f);
    norm->momentum = attr_float(p, "momentum", 0.9f);
    norm->training = attr_flag(p, "training_mode", false);
    if (parser_opset(p) < 9) {
        norm->per_element = !attr_flag(p, "spatial", true);
        attr_present(p, "is_test");
    }
    if (parser_has_output(p, 3) || parser_has_output(p, 4) ||
        (parser_opset(p) < 14 && (parser_has_output(p, 1) || parser_has_output(p, 2))))
        return fail(TARN_UNSUPPORTED, "the training outputs of opsets before 14 are not supported");
    REQUIRE(norm->training || (!parser_has_output(p, 1) && !parser_has_output(p, 2)),
            "running_mean and running_var need training_mode");
    return NULL;
}

static tarn_status *infer_batch_norm(call *c) {
    static const char *const names[] = {"X", "scale", "B", "the mean", "the variance"};
    batch_norm_params *p = c->params;
    const shape *x = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 1, MAX_RANK));
    int64_t weights = tensor_count(&c->in[NORM_SCALE]);
    if (p->per_element && x->rank > 2 && weights == x->dims[1] &&
        weights != shape_span(x, 1, x->rank)) {
        p->per_element = false;
        c->tolerated = "spatial is 0, but there is one weight for each channel; it is read as 1";
    }
    int end = p->per_element || x->rank < 2 ? x->rank : 2;
    p->outer = x->dims[0];
    p->channels = shape_span(x, 1, end);
    p->inner = shape_span(x, end, x->rank);
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        TRY(expect_type(&c->in[i], names[i], TYPES_FLOAT));
        if (!p->per_element || tensor_count(&c->in[i]) != p->channels)
            TRY(expect_vector(&c->in[i], names[i], p->channels));
    }
    for (int i = 1; i <= 2; i++)
        c->out[i] = (tensor){.type = c->in[NORM_MEAN].type, .shape = c->in[NORM_MEAN].shape};
    return NULL;
}

static tarn_status *parse_lrn(parser *p, void *params) {
    lrn_params *lrn = params;
    attr_require(p, "size");
    *lrn = (lrn_params){attr_float(p, "alpha", 1e-4f), attr_float(p, "beta", 0.75f),
                        attr_float(p, "bias", 1), attr_int(p, "size", 1)};
    REQUIRE(lrn->size > 0, "size is %" PRId64 "; it must be positive", lrn->size);
    return NULL;
}

static tarn_status *infer_lrn(call *c) {
    return expect_rank(&c->in[0], "the input", 2, MAX_RANK);
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    batch_norm_params *p = n->params;
    if (!node_has_one_operand(n) || p->training)
        return false;
    p->outer = samples;
    return true;
}

const op_def channel_norm_ops[] = {
    {"BatchNormalization", 1, 5, 5, TYPES_FLOAT, infer_batch_norm,
     PARAMS(parse_batch_norm, batch_norm_params), .max_outputs = 5, .take_samples = take_samples,
     .flags = OP_FUSES_ACTIVATION | OP_WIDENS},
    {"LRN", 1, 1, 1, TYPES_FLOAT, infer_lrn, PARAMS(parse_lrn, lrn_params), .flags = OP_WIDENS},
    {0},
};
