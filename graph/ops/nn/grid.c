#include "graph/ops/nn/grid.h"

#include "graph/parser.h"

static tarn_status *parse_affine_grid(parser *p, void *params) {
    ((grid_params *)params)->align_corners = attr_flag(p, "align_corners", false);
    return NULL;
}

static tarn_status *parse_grid_sample(parser *p, void *params) {
    grid_params *g = params;
    g->mode = (sample_mode)attr_choice(
        p, "mode", parser_opset(p) < 20 ? "bilinear|nearest|bicubic" : "linear|nearest|cubic");
    g->padding = (sample_padding)attr_choice(p, "padding_mode", "zeros|border|reflection");
    return parse_affine_grid(p, params);
}

static tarn_status *infer_grid_sample(call *c) {
    const shape *x = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 3, MAX_RANK));
    TRY(expect_type(&c->in[1], "grid", TYPES_FLOAT));
    TRY(expect_rank(&c->in[1], "grid", x->rank, x->rank));
    shape grid = c->in[1].shape;
    grid.dims[0] = x->dims[0];
    grid.dims[x->rank - 1] = x->rank - 2;
    TRY(expect_shape(&c->in[1], "grid", &grid));
    for (int a = 2; a < x->rank; a++) {
        REQUIRE(x->dims[a], "axis %d has no elements to sample", a);
        c->out[0].shape.dims[a] = grid.dims[a - 1];
    }
    return NULL;
}

static tarn_status *infer_affine_grid(call *c) {
    shape size, *out = &c->out[0].shape;
    TRY(read_shape(&c->in[1], "size", &size));
    REQUIRE(size.rank == 4 || size.rank == 5, "size has %d values; expected 4 or 5", size.rank);
    int axes = size.rank - 2;
    *out = size;
    for (int a = 0; a < axes; a++)
        out->dims[a + 1] = size.dims[a + 2];
    out->dims[axes + 1] = axes;
    return expect_shape(&c->in[0], "theta", &(shape){3, {size.dims[0], axes, axes + 1}});
}

const op_def grid_ops[] = {
    {"GridSample", 16, 2, 2, TYPES_NUMBER | TYPE(BOOL), infer_grid_sample,
     PARAMS(parse_grid_sample, grid_params), .flags = OP_WIDENS},
    {"AffineGrid", 20, 2, 2, TYPES_FLOAT, infer_affine_grid, PARAMS(parse_affine_grid, grid_params),
     .value_inputs = INPUT(1)},
    {0},
};
