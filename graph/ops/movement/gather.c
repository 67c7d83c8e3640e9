#include "graph/ops/movement/gather.h"

static tarn_status *infer_gather(call *c) {
    const shape *data = &c->in[0].shape, *indices = &c->in[1].shape;
    shape *out = &c->out[0].shape;
    TRY(expect_type(&c->in[1], "indices", TYPES_INDEX));
    TRY(resolve_axis(&((axis_params *)c->params)->axis, data->rank));
    TRY(check_rank(data->rank - 1 + indices->rank));
    out->rank = call_axis(c);
    for (int a = 0; a < indices->rank; a++)
        out->dims[out->rank++] = indices->dims[a];
    for (int a = call_axis(c) + 1; a < data->rank; a++)
        out->dims[out->rank++] = data->dims[a];
    return NULL;
}

static tarn_status *check_element_indices(call *c) {
    const shape *data = &c->in[0].shape, *indices = &c->in[1].shape;
    TRY(expect_type(&c->in[1], "indices", TYPES_INDEX));
    TRY(expect_rank(&c->in[1], "indices", data->rank, data->rank));
    TRY(resolve_axis(&((axis_params *)c->params)->axis, data->rank));
    for (int a = 0; a < data->rank; a++)
        REQUIRE(a == call_axis(c) || indices->dims[a] <= data->dims[a],
                "indices of shape %s exceeds data of shape %s along axis %d",
                shape_format(indices).text, shape_format(data).text, a);
    return NULL;
}

static tarn_status *infer_gather_elements(call *c) {
    c->out[0].shape = c->in[1].shape;
    return check_element_indices(c);
}

/* The shape of all the slices that tuples of indices select. */
static tarn_status *selected_shape(const call *c, int64_t batch_axes, shape *result) {
    const shape *data = &c->in[0].shape, *indices = &c->in[1].shape;
    TRY(expect_type(&c->in[1], "indices", TYPES_INDEX));
    TRY(expect_rank(&c->in[0], "data", 1, MAX_RANK));
    TRY(expect_rank(&c->in[1], "indices", 1, MAX_RANK));
    REQUIRE(batch_axes >= 0 && batch_axes < min_i64(data->rank, indices->rank),
            "batch_dims is %" PRId64 "; it must be below the ranks of data and indices",
            batch_axes);
    for (int a = 0; a < batch_axes; a++)
        REQUIRE(data->dims[a] == indices->dims[a], "data %s and indices %s differ in batch axis %d",
                shape_format(data).text, shape_format(indices).text, a);
    int64_t used = batch_axes + indices->dims[indices->rank - 1];
    REQUIRE(used <= data->rank, "indices addresses %" PRId64 " axes; data has rank %d", used,
            data->rank);
    TRY(check_rank(indices->rank - 1 + data->rank - used));
    *result = *indices;
    result->rank--;
    for (int64_t a = used; a < data->rank; a++)
        result->dims[result->rank++] = data->dims[a];
    return NULL;
}

static tarn_status *parse_gather_nd(parser *p, void *params) {
    ((axis_params *)params)->axis = attr_int(p, "batch_dims", 0);
    return NULL;
}

static tarn_status *infer_gather_nd(call *c) {
    return selected_shape(c, ((axis_params *)c->params)->axis, &c->out[0].shape);
}

static tarn_status *parse_scatter_nd(parser *p, void *params) {
    const char *choices =
        parser_opset(p) >= 29 ? "none|add|mul|max|min|mean" : "none|add|mul|max|min";
    ((scatter_params *)params)->reduction = (scatter_reduction)attr_choice(p, "reduction", choices);
    return NULL;
}

static tarn_status *parse_scatter_elements(parser *p, void *params) {
    TRY(parse_axis(p, params));
    return parse_scatter_nd(p, params);
}

static tarn_status *check_updates(const call *c, const shape *expected) {
    scatter_reduction reduction = ((const scatter_params *)c->params)->reduction;
    if (reduction == SCATTER_MEAN)
        TRY(expect_type(&c->in[0], "the data of a mean", TYPES_NUMBER));
    if (reduction != SCATTER_REPLACE && !dtype_in(c->in[0].type, TYPES_REAL))
        return fail(TARN_UNSUPPORTED, "a reduction of %s is not supported",
                    tarn_dtype_name(c->in[0].type));
    TRY(expect_same_type(&c->in[2], "updates", &c->in[0]));
    return expect_shape(&c->in[2], "updates", expected);
}

static tarn_status *infer_scatter_elements(call *c) {
    TRY(check_element_indices(c));
    return check_updates(c, &c->in[1].shape);
}

static tarn_status *infer_scatter_nd(call *c) {
    shape selected;
    TRY(selected_shape(c, 0, &selected));
    return check_updates(c, &selected);
}

static tarn_status *parse_tensor_scatter(parser *p, void *params) {
    ((tensor_scatter_params *)params)->circular = attr_choice(p, "mode", "linear|circular");
    return parse_axis(p, params);
}

static tarn_status *infer_tensor_scatter(call *c) {
    shape expected = c->in[0].shape;
    TRY(resolve_axis(&((axis_params *)c->params)->axis, expected.rank));
    int axis = call_axis(c);
    REQUIRE(axis > 0, "axis cannot be the batch axis");
    expected.dims[axis] = min_i64(expected.dims[axis], c->in[1].shape.dims[axis]);
    TRY(expect_same_type(&c->in[1], "update", &c->in[0]));
    TRY(expect_shape(&c->in[1], "update", &expected));
    TRY(expect_type(&c->in[2], "write_indices", TYPES_INDEX));
    return expect_vector(&c->in[2], "write_indices", expected.dims[0]);
}

#define SCATTERS_ELEMENTS                                                                          \
    infer_scatter_elements, PARAMS(parse_scatter_elements, scatter_params),                        \
        .engine = "ScatterElements"

const op_def gather_ops[] = {
    {"Gather", 1, 2, 2, TYPES_ALL, infer_gather, DEFAULT_AXIS(0), .flags = OP_FOLLOWS_WIDENED},
    {"GatherElements", 11, 2, 2, TYPES_ALL, infer_gather_elements, DEFAULT_AXIS(0)},
    {"GatherND", 11, 2, 2, TYPES_ALL, infer_gather_nd, PARAMS(parse_gather_nd, axis_params)},
    {"Scatter", 9, 3, 3, TYPES_ALL, SCATTERS_ELEMENTS, .updates = {1}},
    {"ScatterElements", 11, 3, 3, TYPES_ALL, SCATTERS_ELEMENTS, .updates = {1}},
    {"ScatterND", 11, 3, 3, TYPES_ALL, infer_scatter_nd, PARAMS(parse_scatter_nd, scatter_params),
     .updates = {1}},
    {"TensorScatter", 24, 2, 3, TYPES_ALL, infer_tensor_scatter,
     PARAMS(parse_tensor_scatter, tensor_scatter_params), .variant = -2, .updates = {1}},
    {0},
};
