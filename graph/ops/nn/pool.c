#include "graph/ops/nn/pool.h"

#include <math.h>

void pool_start(pool *p, const shape *s) {
    p->rank = s->rank;
    for (int a = 0; a < s->rank; a++)
        p->axes[a] = window_identity(s->dims[a]);
    tensor_strides(&(tensor){.shape = *s}, p->index_strides);
}

shape pool_output_shape(const pool *p) {
    shape s = {.rank = p->rank};
    for (int a = 0; a < p->rank; a++)
        s.dims[a] = p->axes[a].out;
    return s;
}

pool pool_in_layout(const pool *p, layout l) {
    pool ordered = *p;
    for (int position = 0; position < p->rank; position++) {
        int axis = layout_axis(l, p->rank, position);
        ordered.axes[position] = p->axes[axis];
        ordered.index_strides[position] = p->index_strides[axis];
    }
    return ordered;
}

static tarn_status *parse_global(parser *p, void *params) {
    pool *result = &((pool_params *)params)->pool;
    result->kind = (pool_kind)parser_op(p)->variant;
    if (result->kind == POOL_LP) {
        result->p = parser_opset(p) == 1 ? attr_float(p, "p", 2) : (double)attr_int(p, "p", 2);
        REQUIRE(result->p > 0 && isfinite(result->p), "p is %g; it must be positive", result->p);
    }
    return NULL;
}

static tarn_status *parse_kernel(parser *p, window *w) {
    attr_require(p, "kernel_shape");
    TRY(parse_window(p, w));
    REQUIRE(w->has_kernel, "kernel_shape is empty");
    return NULL;
}

static tarn_status *parse_pool(parser *p, void *params) {
    pool_params *result = params;
    TRY(parse_global(p, params));
    result->ceil_mode = attr_flag(p, "ceil_mode", false);
    if (result->pool.kind == POOL_MAX)
        result->column_major = attr_flag(p, "storage_order", false);
    if (result->pool.kind == POOL_AVERAGE)
        result->pool.count_padding = attr_flag(p, "count_include_pad", false);
    return parse_kernel(p, &result->window);
}

static tarn_status *infer_pool(call *c) {
    pool_params *params = c->params;
    pool *p = &params->pool;
    const shape *x = &c->in[0].shape;
    TRY(window_match_input(&params->window, &c->in[0]));
    pool_start(p, x);
    for (int a = 2; a < x->rank; a++) {
        p->axes[a] = params->window.axes[a - 2];
        TRY(window_resolve(&p->axes[a], x->dims[a], params->window.auto_pad, params->ceil_mode));
        if (params->column_major)
            p->index_strides[a] = shape_span(x, 2, a);
    }
    c->out[0].shape = pool_output_shape(p);
    if (c->outputs > 1)
        c->out[1] = (tensor){.type = TARN_INT64, .shape = c->out[0].shape};
    return NULL;
}

static tarn_status *infer_global(call *c) {
    pool *p = &((pool_params *)c->params)->pool;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    pool_start(p, &c->in[0].shape);
    for (int a = 2; a < p->rank; a++) {
        p->axes[a].kernel = p->axes[a].in;
        p->axes[a].out = 1;
    }
    c->out[0].shape = pool_output_shape(p);
    return NULL;
}

static tarn_status *parse_unpool(parser *p, void *params) {
    return parse_kernel(p, params);
}

static tarn_status *infer_unpool(call *c) {
    window *w = c->params;
    const tensor *x = &c->in[0];
    shape *out = &c->out[0].shape;
    TRY(window_match_input(w, x));
    TRY(expect_type(&c->in[1], "I", TYPE(INT64)));
    TRY(expect_shape(&c->in[1], "I", &x->shape));
    if (tensor_present(&c->in[2])) {
        TRY(expect_vector(&c->in[2], "output_shape", x->shape.rank));
        return read_shape(&c->in[2], "output_shape", out);
    }
    bool overflow = false;
    for (int a = 0; a < w->rank; a++) {
        const window_axis *axis = &w->axes[a];
        int64_t last = checked_mul(x->shape.dims[a + 2] - 1, axis->stride, &overflow);
        out->dims[a + 2] =
            checked_add(last, window_extent(axis) - axis->pad_begin - axis->pad_end, &overflow);
    }
    REQUIRE(!overflow, "the output size overflows");
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    window_axis *first = ((pool_params *)n->params)->pool.axes;
    /* Indices count from the first sample. */
    if (!node_has_one_operand(n) || !window_is_identity(first) || (n->outputs > 1 && n->out[1]))
        return false;
    first->in = first->out = samples;
    return true;
}

#define WINDOWED                                                                                   \
    infer_pool, PARAMS(parse_pool, pool_params), .engine = "pool", .take_samples = take_samples,   \
                                                 .flags = OP_FOLLOWS_WIDENED
#define GLOBAL                                                                                     \
    infer_global, PARAMS(parse_global, pool_params),                                               \
        .engine = "pool", .take_samples = take_samples, .flags = OP_FOLLOWS_WIDENED

const op_def pool_ops[] = {
    {"MaxPool", 1, 1, 1, TYPES_FLOAT | TYPES_BYTE, WINDOWED, .variant = POOL_MAX, .max_outputs = 2},
    {"AveragePool", 1, 1, 1, TYPES_FLOAT, WINDOWED, .variant = POOL_AVERAGE},
    {"LpPool", 1, 1, 1, TYPES_FLOAT, WINDOWED, .variant = POOL_LP},
    {"GlobalMaxPool", 1, 1, 1, TYPES_FLOAT, GLOBAL, .variant = POOL_MAX},
    {"GlobalAveragePool", 1, 1, 1, TYPES_FLOAT, GLOBAL, .variant = POOL_AVERAGE},
    {"GlobalLpPool", 1, 1, 1, TYPES_FLOAT, GLOBAL, .variant = POOL_LP},
    {"MaxUnpool", 9, 2, 3, TYPES_FLOAT, infer_unpool, PARAMS(parse_unpool, window),
     .value_inputs = INPUT(2)},
    {0},
};
