#include "graph/ops/math/reduce.h"

#include "graph/parser.h"

void reduce_walks(const tensor *in, uint32_t axes, walk *kept, walk *reduced) {
    int64_t strides[MAX_RANK] = {0}, dense = 1;
    tensor_strides(in, strides);
    *kept = *reduced = (walk){.rank = in->shape.rank};
    for (int a = in->shape.rank - 1; a >= 0; a--) {
        kept->dims[a] = reduced->dims[a] = 1;
        (axes >> a & 1 ? reduced : kept)->dims[a] = in->shape.dims[a];
        reduced->strides[0][a] = kept->strides[1][a] = strides[a];
        kept->strides[0][a] = dense;
        dense *= kept->dims[a];
    }
    walk_simplify(kept);
    walk_simplify(reduced);
}

static tarn_status *parse_reduce(parser *p, void *params) {
    reduce_params *r = params;
    r->reduction = (reduction)parser_op(p)->variant;
    r->keep_dims = attr_flag(p, "keepdims", true);
    r->empty_means_none = attr_flag(p, "noop_with_empty_axes", false);
    if (parser_opset(p) < (r->reduction == REDUCE_SUM ? 13 : 18))
        attr_as_input(p, "axes", 1, TYPE(INT64));
    return NULL;
}

static tarn_status *infer_reduce(call *c) {
    reduce_params *p = c->params;
    const shape *in = &c->in[0].shape;
    shape *out = &c->out[0].shape;
    small_list axes;
    TRY(read_axes(&c->in[1], in->rank, &axes, &p->axes));
    if (!axes.count && !p->empty_means_none)
        p->axes = (1u << in->rank) - 1;
    out->rank = 0;
    for (int a = 0; a < in->rank; a++) {
        bool reduced = p->axes >> a & 1;
        if (!reduced || p->keep_dims)
            out->dims[out->rank++] = reduced ? 1 : in->dims[a];
    }
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    return node_has_one_operand(n) && !(((const reduce_params *)n->params)->axes & 1);
}

#define AS(kind)                                                                                   \
    infer_reduce, PARAMS(parse_reduce, reduce_params),                                             \
        .engine = "reduce", .variant = REDUCE_##kind, .value_inputs = INPUT(1),                    \
        .take_samples = take_samples, .flags = OP_WIDENS

const op_def reduce_ops[] = {
    {"ReduceSum", 1, 1, 2, TYPES_NUMBER, AS(SUM)},
    {"ReduceMean", 1, 1, 2, TYPES_NUMBER, AS(MEAN)},
    {"ReduceMax", 1, 1, 2, TYPES_NUMBER | TYPE(BOOL), AS(MAX)},
    {"ReduceMin", 1, 1, 2, TYPES_NUMBER | TYPE(BOOL), AS(MIN)},
    {"ReduceProd", 1, 1, 2, TYPES_NUMBER, AS(PRODUCT)},
    {"ReduceL1", 1, 1, 2, TYPES_NUMBER, AS(L1)},
    {"ReduceL2", 1, 1, 2, TYPES_NUMBER, AS(L2)},
    {"ReduceSumSquare", 1, 1, 2, TYPES_NUMBER, AS(SUM_SQUARE)},
    {"ReduceLogSum", 1, 1, 2, TYPES_NUMBER, AS(LOG_SUM)},
    {"ReduceLogSumExp", 1, 1, 2, TYPES_NUMBER, AS(LOG_SUM_EXP)},
    {0},
};
