/* Concat and Split. Their params start with the axis. */
#include "graph/ops/axis.h"
#include "graph/ops/movement/append.h"

static tarn_status *parse_concat(parser *p, void *params) {
    if (parser_opset(p) >= 4)
        attr_require(p, "axis");
    return parse_axis(p, params);
}

static bool is_empty_vector(const tensor *t) {
    return t->shape.rank == 1 && !t->shape.dims[0];
}

/* PyTorch joins an empty vector to anything, as a way to start a cache or a list of results. */
static tarn_status *infer_concat(call *c) {
    const tensor *first = c->in;
    while (is_empty_vector(first) && first + 1 < c->in + c->inputs)
        first++;
    shape *out = &c->out[0].shape;
    *out = first->shape;
    TRY(resolve_axis(&((axis_params *)c->params)->axis, out->rank));
    int axis = call_axis(c);
    bool overflow = false;
    out->dims[axis] = 0;
    for (int i = 0; i < c->inputs; i++) {
        TRY(expect_same_type(&c->in[i], "a later input", &c->in[0]));
        if (out->rank > 1 && is_empty_vector(&c->in[i])) {
            c->tolerated = "an input is an empty vector among others of higher rank; it is skipped";
            continue;
        }
        shape expected = *out;
        expected.dims[axis] = c->in[i].shape.dims[axis];
        REQUIRE(shape_equal(&c->in[i].shape, &expected), "cannot join %s and %s along axis %d",
                shape_format(&first->shape).text, shape_format(&c->in[i].shape).text, axis);
        out->dims[axis] = checked_add(out->dims[axis], expected.dims[axis], &overflow);
    }
    REQUIRE(!overflow, "the output size overflows");
    return NULL;
}

typedef struct split_params {
    axis_params along;
    int64_t parts; /* num_outputs, or 0 */
} split_params;

static tarn_status *parse_split(parser *p, void *params) {
    split_params *split = params;
    if (parser_opset(p) < 13)
        attr_as_input(p, "split", 1, TYPE(INT64));
    split->parts = attr_int(p, "num_outputs", 0);
    TRY(parse_axis(p, params));
    REQUIRE(!split->parts || !parser_has_input(p, 1), "both split and num_outputs are given");
    for (int i = 1; i < split->parts; i++)
        REQUIRE(parser_has_output(p, i), "num_outputs is %" PRId64 ", but output %d is missing",
                split->parts, i);
    return NULL;
}

static tarn_status *infer_split(call *c) {
    split_params *p = c->params;
    const tensor *sizes = &c->in[1];
    TRY(resolve_axis(&p->along.axis, c->in[0].shape.rank));
    TRY(expect_type(sizes, "split", TYPES_INDEX));
    TRY(expect_vector(sizes, "split", c->outputs));
    int64_t length = c->in[0].shape.dims[call_axis(c)], left = length;
    REQUIRE(!p->parts || p->parts == c->outputs,
            "num_outputs is %" PRId64 ", but it has %d outputs", p->parts, c->outputs);
    REQUIRE(tensor_present(sizes) || p->parts || length % c->outputs == 0,
            "length %" PRId64 " does not split into %d equal parts", length, c->outputs);
    for (int i = 0; i < c->outputs; i++) {
        int64_t size = tensor_present(sizes) ? tensor_integer(sizes, i)
                                             : min_i64(ceil_div(length, c->outputs), left);
        REQUIRE(size >= 0 && size <= left && (i + 1 < c->outputs || size == left),
                "split does not add up to the axis's length of %" PRId64, length);
        c->out[i].shape.dims[call_axis(c)] = size;
        left -= size;
    }
    return NULL;
}

/* Along another axis, the parts all have the batch; so would a constant, which is not sliced. */
static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    for (int i = 0; i < n->inputs; i++) {
        if (!edge_varies(n->in[i]))
            return false;
    }
    return true;
}

const op_def append_op = {"Concat", .engine = "append"};

const op_def concat_ops[] = {
    {"Concat", 1, 1, VARIADIC, TYPES_ALL, infer_concat, PARAMS(parse_concat, axis_params),
     .variant = 1, .updates = {1}, .take_samples = take_samples, .flags = OP_FOLLOWS_WIDENED},
    {"Split", 1, 1, 2, TYPES_ALL, infer_split, PARAMS(parse_split, split_params),
     .max_outputs = VARIADIC, .value_inputs = INPUT(1), .take_samples = samples_of_one_operand,
     .flags = OP_FOLLOWS_WIDENED},
    {0},
};
