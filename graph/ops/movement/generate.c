#include "graph/ops/movement/generate.h"

#include <math.h>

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

static tarn_status *parse_range(parser *p, void *params) {
    (void)params;
    /* Each element is computed on its own in double precision, which serves for any stash type. */
    tarn_dtype stash = attr_dtype(p, "stash_type", TARN_FLOAT32);
    REQUIRE(dtype_in(stash, TYPES_FLOAT), "stash_type is %s; expected a floating-point type",
            tarn_dtype_name(stash));
    return NULL;
}

static double integer_range_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start)
        return 0;
    /* The distance may not fit a signed integer. */
    uint64_t distance = (uint64_t)max_i64(start, limit) - (uint64_t)min_i64(start, limit);
    uint64_t length = (distance - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
    return (double)length;
}

static tarn_status *infer_range(call *c) {
    static const char *const names[] = {"start", "limit", "delta"};
    const tensor *in = c->in;
    for (int i = 0; i < 3; i++) {
        TRY(expect_same_type(&in[i], names[i], &in[0]));
        TRY(expect_scalar(&in[i], names[i]));
    }
    REQUIRE(tensor_real(&in[2], 0) != 0, "delta is 0");
    double length =
        dtype_is_float(in->type)
            ? ceil((tensor_real(&in[1], 0) - tensor_real(&in[0], 0)) / tensor_real(&in[2], 0))
            : integer_range_length(tensor_integer(&in[0], 0), tensor_integer(&in[1], 0),
                                   tensor_integer(&in[2], 0));
    REQUIRE(!isnan(length), "the length of the range is not a number");
    if (length > (double)MAX_ELEMENTS)
        return fail(TARN_LIMIT_EXCEEDED, "a range of %g elements is past the limit of 2^40",
                    length);
    c->out[0].shape = (shape){1, {(int64_t)fmax(length, 0)}};
    return NULL;
}

static tarn_status *parse_eye(parser *p, void *params) {
    *(eye_params *)params =
        (eye_params){attr_int(p, "k", 0), attr_dtype(p, "dtype", TARN_UNDEFINED)};
    return NULL;
}

static tarn_status *infer_eye(call *c) {
    const eye_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the input", 2, 2));
    if (p->type != TARN_UNDEFINED)
        c->out[0].type = p->type;
    return expect_type(&c->out[0], "dtype", TYPES_NUMBER | TYPE(BOOL));
}

static tarn_status *parse_one_hot(parser *p, void *params) {
    *(one_hot_params *)params = (one_hot_params){{attr_int(p, "axis", -1)}, parser_opset(p) >= 11};
    return NULL;
}

static tarn_status *infer_one_hot(call *c) {
    const shape *indices = &c->in[0].shape;
    TRY(expect_type(&c->in[1], "depth", TYPES_NUMBER));
    TRY(expect_scalar(&c->in[1], "depth"));
    TRY(expect_vector(&c->in[2], "values", 2));
    TRY(check_rank(indices->rank + 1));
    TRY(resolve_axis(&((axis_params *)c->params)->axis, indices->rank + 1));
    int64_t depth = tensor_integer(&c->in[1], 0);
    REQUIRE(depth >= 0, "depth is %" PRId64 "; it cannot be negative", depth);
    c->out[0].type = c->in[2].type;
    c->out[0].shape.rank++;
    for (int a = 0, next = 0; a <= indices->rank; a++)
        c->out[0].shape.dims[a] = a == call_axis(c) ? depth : indices->dims[next++];
    return NULL;
}

const op_def generate_ops[] = {
    {"Shape", 1, 1, 1, TYPES_ALL, infer_shape, PARAMS(parse_shape, shape_params),
     .shape_only_inputs = INPUT(0)},
    {"Size", 1, 1, 1, TYPES_ALL, infer_size, .shape_only_inputs = INPUT(0)},
    {"ConstantOfShape", 9, 1, 1, TYPE(INT64), infer_fill, PARAMS(parse_fill, fill_params),
     .value_inputs = INPUT(0)},
    {"Range", 11, 3, 3, TYPES_FLOAT | TYPES_SIGNED, infer_range, parse_range,
     .value_inputs = INPUT(0) | INPUT(1) | INPUT(2)},
    {"EyeLike", 9, 1, 1, TYPES_NUMBER | TYPE(BOOL), infer_eye, PARAMS(parse_eye, eye_params),
     .shape_only_inputs = INPUT(0)},
    {"OneHot", 9, 3, 3, TYPES_NUMBER, infer_one_hot, PARAMS(parse_one_hot, one_hot_params),
     .value_inputs = INPUT(1)},
    {0},
};
