#include "graph/ops/generate.h"

#include "graph/parser.h"

static tarn_status *parse_shape(parser *p, void *params) {
    *(shape_params *)params = (shape_params){attr_int(p, "start", 0), attr_int(p, "end", MAX_RANK)};
    return NULL;
}

static tarn_status *infer_shape(call *c) {
    shape_params *p = c->params;
    int rank = c->in[0].shape.rank;
    p->start = clamp_i64(p->start < 0 ? p->start + rank : p->start, 0, rank);
    p->end = clamp_i64(p->end < 0 ? p->end + rank : p->end, p->start, rank);
    c->out[0] = (tensor){.type = TARN_INT64, .shape = {1, {p->end - p->start}}};
    return NULL;
}

static tarn_status *infer_size(call *c) {
    c->out[0] = (tensor){.type = TARN_INT64};
    return NULL;
}

static tarn_status *parse_fill(parser *p, void *params) {
    static const float zero = 0;
    tensor *value = &((fill_params *)params)->value;
    *value = attr_tensor(p, "value", TYPES_REAL);
    if (!tensor_present(value))
        *value = (tensor){.type = TARN_FLOAT32, .data = (void *)&zero};
    return expect_scalar(value, "value");
}

static tarn_status *infer_fill(call *c) {
    c->out[0].type = ((fill_params *)c->params)->value.type;
    return read_shape(&c->in[0], "the shape", &c->out[0].shape);
}

const op_def generate_ops[] = {
    {"Shape", 1, 1, 1, TYPES_ALL, infer_shape, PARAMS(parse_shape, shape_params),
     .shape_only_inputs = INPUT(0)},
    {"Size", 1, 1, 1, TYPES_ALL, infer_size, .shape_only_inputs = INPUT(0)},
    {"ConstantOfShape", 9, 1, 1, TYPE(INT64), infer_fill, PARAMS(parse_fill, fill_params),
     .value_inputs = INPUT(0)},
    {0},
};
