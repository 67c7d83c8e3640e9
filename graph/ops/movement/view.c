#include "graph/ops/movement/view.h"

#include "graph/parser.h"

bool view_split(view *v, const shape *s) {
    int source = s->rank - 1;
    int64_t step = 1;
    for (int a = v->rank - 1; a >= 0 && s->rank; a--) {
        for (; source > 0 && step == s->dims[source]; source--)
            step = 1;
        v->axes[a].source = source;
        v->axes[a].step = step;
        step *= v->axes[a].length;
        if (!step || s->dims[source] % step)
            return false;
    }
    return s->rank;
}

void view_of_range(const shape *whole, int axis, int64_t start, int64_t length, view *v) {
    *v = (view){whole->rank};
    for (int a = 0; a < whole->rank; a++)
        v->axes[a] = (view_axis){a == axis ? length : whole->dims[a], a, 1};
    v->starts[axis] = start;
}

walk view_walk(const view *v, const tensor *in, const tensor *out, int64_t *offset) {
    int64_t strides[MAX_RANK] = {0}, dense = 1;
    tensor_strides(in, strides);
    walk w = {.rank = v->rank};
    for (int a = v->rank - 1; a >= 0; a--) {
        w.dims[a] = v->axes[a].length;
        w.strides[0][a] = dense;
        w.strides[1][a] = v->axes[a].step * strides[v->axes[a].source];
        dense *= w.dims[a];
    }
    view target = *v;
    if (out->layout != LAYOUT_PLAIN && view_split(&target, &out->shape)) {
        int64_t out_strides[MAX_RANK] = {0};
        tensor_strides(out, out_strides);
        for (int a = 0; a < v->rank; a++)
            w.strides[0][a] = target.axes[a].step * out_strides[target.axes[a].source];
    }
    *offset = 0;
    for (int a = 0; a < in->shape.rank; a++)
        *offset += v->starts[a] * strides[a];
    walk_simplify(&w);
    return w;
}

static view *start_view(call *c) {
    view *v = c->params;
    const shape *in = &c->in[0].shape;
    *v = (view){.rank = in->rank};
    for (int a = 0; a < in->rank; a++)
        v->axes[a] = (view_axis){in->dims[a], a, 1};
    return v;
}

static tarn_status *output_has_view_axes(call *c) {
    const view *v = c->params;
    c->out[0].shape.rank = v->rank;
    for (int a = 0; a < v->rank; a++)
        c->out[0].shape.dims[a] = v->axes[a].length;
    return NULL;
}

static tarn_status *parse_transpose(parser *p, void *params) {
    ((view_params *)params)->permutation = attr_list(p, "perm");
    return NULL;
}

static tarn_status *infer_transpose(call *c) {
    const small_list *order = &((view_params *)c->params)->permutation;
    const shape *in = &c->in[0].shape;
    view *v = start_view(c);
    REQUIRE(!order->count || order->count == in->rank, "perm has %d values; the input has rank %d",
            order->count, in->rank);
    uint32_t seen = 0;
    for (int a = 0; a < in->rank; a++) {
        int64_t source = order->count ? order->values[a] : in->rank - 1 - a;
        TRY(status_prefix(resolve_axis(&source, in->rank), "perm"));
        REQUIRE(!(seen >> source & 1), "perm holds axis %" PRId64 " twice", source);
        seen |= 1u << source;
        v->axes[a] = (view_axis){in->dims[source], (int)source, 1};
    }
    return output_has_view_axes(c);
}

static tarn_status *parse_slice(parser *p, void *params) {
    (void)params;
    if (parser_opset(p) < 10) {
        attr_as_input(p, "starts", 1, TYPE(INT64));
        attr_as_input(p, "ends", 2, TYPE(INT64));
        attr_as_input(p, "axes", 3, TYPE(INT64));
    }
    return NULL;
}

static void slice_axis(view *v, int64_t axis, int64_t start, int64_t end, int64_t step) {
    int64_t length = v->axes[axis].length;
    if (!length)
        return;
    step = clamp_i64(step, -length, length);
    start = clamp_i64(start < 0 ? start + length : start, 0, step > 0 ? length : length - 1);
    end = clamp_i64(end < 0 ? end + length : end, step > 0 ? 0 : -1, length);
    int64_t count = step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step);
    v->axes[axis] = (view_axis){max_i64(count, 0), (int)axis, step};
    v->starts[axis] = start;
}

static tarn_status *infer_slice(call *c) {
    view *v = start_view(c);
    small_list starts, ends, axes, steps;
    TRY(read_list(&c->in[1], "starts", &starts));
    TRY(read_list(&c->in[2], "ends", &ends));
    TRY(read_axes(&c->in[3], v->rank, &axes, NULL));
    TRY(read_list(&c->in[4], "steps", &steps));
    int count = starts.count;
    REQUIRE(ends.count == count && (!axes.count || axes.count == count) &&
                (!steps.count || steps.count == count),
            "starts, ends, axes and steps differ in length");
    REQUIRE(count <= v->rank, "starts has %d values; the input has rank %d", count, v->rank);
    for (int i = 0; i < count; i++) {
        int64_t step = steps.count ? steps.values[i] : 1;
        REQUIRE(step, "steps holds 0");
        slice_axis(v, axes.count ? axes.values[i] : i, starts.values[i], ends.values[i], step);
    }
    return output_has_view_axes(c);
}

static tarn_status *infer_expand(call *c) {
    const shape *in = &c->in[0].shape;
    view *v = c->params;
    shape out;
    TRY(read_shape(&c->in[1], "shape", &out));
    TRY(shape_broadcast(in, &out, &out));
    *v = (view){.rank = out.rank};
    for (int a = 0; a < out.rank; a++) {
        int source = a - (out.rank - in->rank);
        bool moves = source >= 0 && in->dims[source] != 1;
        v->axes[a] = (view_axis){out.dims[a], moves ? source : 0, moves};
    }
    return output_has_view_axes(c);
}

static tarn_status *infer_tile(call *c) {
    const shape *in = &c->in[0].shape;
    view *v = c->params;
    shape repeats;
    TRY(expect_vector(&c->in[1], "repeats", in->rank));
    TRY(read_shape(&c->in[1], "repeats", &repeats));
    *v = (view){0};
    bool overflow = false;
    for (int a = 0; a < in->rank; a++) {
        v->axes[v->rank++] = (view_axis){repeats.dims[a], a, 0};
        v->axes[v->rank++] = (view_axis){in->dims[a], a, 1};
        c->out[0].shape.dims[a] = checked_mul(in->dims[a], repeats.dims[a], &overflow);
    }
    REQUIRE(!overflow, "the output size overflows");
    return NULL;
}

typedef struct block_params {
    view_params view;
    int64_t size;
    bool channels_outermost; /* mode CRD */
} block_params;

static tarn_status *parse_blocks(parser *p, void *params) {
    block_params *b = params;
    attr_require(p, "blocksize");
    b->size = attr_int(p, "blocksize", 1);
    b->channels_outermost = attr_choice(p, "mode", "DCR|CRD");
    REQUIRE(b->size > 0 && b->size <= 1 << 20, "blocksize %" PRId64 " is out of range", b->size);
    return NULL;
}

static tarn_status *infer_depth_to_space(call *c) {
    block_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the input", 4, 4));
    const int64_t *d = c->in[0].shape.dims, b = p->size, channels = d[1] / (b * b);
    REQUIRE(d[1] % (b * b) == 0, "%" PRId64 " channels do not divide into blocks", d[1]);
    int64_t unit = p->channels_outermost ? 1 : channels;
    p->view.view = (view){.rank = 6,
                          .axes = {{d[0], 0, 1},
                                   {channels, 1, p->channels_outermost ? b * b : 1},
                                   {d[2], 2, 1},
                                   {b, 1, b * unit},
                                   {d[3], 3, 1},
                                   {b, 1, unit}}};
    c->out[0].shape = (shape){4, {d[0], channels, d[2] * b, d[3] * b}};
    return NULL;
}

static tarn_status *infer_space_to_depth(call *c) {
    block_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the input", 4, 4));
    REQUIRE(!p->channels_outermost || c->op->since >= 28, "mode CRD needs opset 28");
    const int64_t *d = c->in[0].shape.dims, b = p->size;
    REQUIRE(d[2] % b == 0 && d[3] % b == 0, "shape %s does not divide into blocks of %" PRId64,
            shape_format(&c->in[0].shape).text, b);
    p->view.view = (view){
        .rank = 6,
        .axes = {
            {d[0], 0, 1}, {b, 2, 1}, {b, 3, 1}, {d[1], 1, 1}, {d[2] / b, 2, b}, {d[3] / b, 3, b}}};
    if (p->channels_outermost) {
        view *v = &p->view.view;
        const view depth_first = *v;
        v->axes[1] = depth_first.axes[3];
        v->axes[2] = depth_first.axes[1];
        v->axes[3] = depth_first.axes[2];
    }
    bool overflow = false;
    c->out[0].shape = (shape){4, {d[0], checked_mul(d[1], b * b, &overflow), d[2] / b, d[3] / b}};
    REQUIRE(!overflow, "the output size overflows");
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    view *v = &((view_params *)n->params)->view;
    if (!node_has_one_operand(n) || !v->rank || v->starts[0] || v->axes->length != batch ||
        v->axes->source || v->axes->step != 1)
        return false;
    v->axes->length = samples;
    return true;
}

#define VIEW(parse)                                                                                \
    PARAMS(parse, view_params), .engine = "view", .take_samples = take_samples,                    \
                                .flags = OP_FOLLOWS_WIDENED
#define BLOCKS                                                                                     \
    PARAMS(parse_blocks, block_params), .engine = "view", .take_samples = take_samples,            \
                                        .flags = OP_FOLLOWS_WIDENED

const op_def view_ops[] = {
    {"Transpose", 1, 1, 1, TYPES_ALL, infer_transpose, VIEW(parse_transpose)},
    {"Slice", 1, 3, 5, TYPES_ALL, infer_slice, VIEW(parse_slice),
     .value_inputs = INPUT(1) | INPUT(2) | INPUT(3) | INPUT(4)},
    {"Expand", 8, 2, 2, TYPES_ALL, infer_expand, VIEW(NULL), .value_inputs = INPUT(1)},
    {"Tile", 6, 2, 2, TYPES_ALL, infer_tile, VIEW(NULL), .value_inputs = INPUT(1)},
    {"DepthToSpace", 1, 1, 1, TYPES_ALL, infer_depth_to_space, BLOCKS},
    {"SpaceToDepth", 1, 1, 1, TYPES_ALL, infer_space_to_depth, BLOCKS, .until = 27},
    {"SpaceToDepth", 28, 1, 1, TYPES_ALL, infer_space_to_depth, BLOCKS},
    {0},
};
