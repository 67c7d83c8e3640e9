#include "graph/ops/math/grouped_matmul.h"

#include "graph/parser.h"

static tarn_status *parse_grouped(parser *p, void *params) {
    ((grouped_matmul_params *)params)->transposed = attr_int(p, "transB", 0);
    return NULL;
}

static tarn_status *infer_grouped(call *c) {
    bool transposed = ((const grouped_matmul_params *)c->params)->transposed;
    const tensor *x = c->in, *weights = &c->in[GROUPED_WEIGHTS];
    const tensor *indices = &c->in[GROUPED_INDICES], *bias = &c->in[GROUPED_BIAS];
    TRY(expect_rank(x, "the input", 2, 2));
    TRY(expect_rank(weights, "weights", 3, 3));
    TRY(expect_rank(indices, "group_indices", 2, 2));
    TRY(expect_same_type(weights, "weights", x));
    TRY(expect_same_type(bias, "bias", x));
    TRY(expect_type(indices, "group_indices", TYPES_INDEX));
    shape stack = weights->shape;
    stack.dims[transposed ? 2 : 1] = x->shape.dims[1];
    TRY(expect_shape(weights, "weights", &stack));
    int64_t tokens = x->shape.dims[0], choices = indices->shape.dims[1];
    int64_t columns = stack.dims[transposed ? 1 : 2];
    TRY(expect_shape(indices, "group_indices", &(shape){2, {tokens, choices}}));
    c->out[0].shape = (shape){3, {tokens, choices, columns}};
    return expect_shape(bias, "bias", &(shape){2, {stack.dims[0], columns}});
}

const op_def grouped_matmul_ops[] = {
    {"GroupedMatMul", 29, 3, 4, TYPES_FLOAT, infer_grouped,
     PARAMS(parse_grouped, grouped_matmul_params)},
    {0},
};
