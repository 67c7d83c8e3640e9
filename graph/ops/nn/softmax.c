#include "graph/ops/nn/softmax.h"

#include "graph/parser.h"

static tarn_status *parse_softmax(parser *p, void *params) {
    softmax_params *s = params;
    s->kind = (softmax_kind)parser_op(p)->variant;
    s->flattens = parser_opset(p) < 13;
    s->axis = attr_int(p, "axis", s->flattens ? 1 : -1);
    return NULL;
}

static tarn_status *infer_softmax(call *c) {
    softmax_params *p = c->params;
    const shape *in = &c->in[0].shape;
    TRY(resolve_axis(&p->axis, in->rank));
    int axis = (int)p->axis, end = p->flattens ? in->rank : axis + 1;
    p->outer = shape_span(in, 0, axis);
    p->length = shape_span(in, axis, end);
    p->inner = shape_span(in, end, in->rank);
    return NULL;
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    softmax_params *p = n->params;
    if (!node_has_one_operand(n) || p->outer % batch)
        return false;
    p->outer = p->outer / batch * samples;
    return true;
}

#define USING                                                                                      \
    infer_softmax, PARAMS(parse_softmax, softmax_params),                                          \
        .engine = "softmax", .take_samples = take_samples, .flags = OP_WIDENS

const op_def softmax_ops[] = {
    {"Softmax", 1, 1, 1, TYPES_FLOAT, USING, .variant = SOFTMAX_PLAIN},
    {"LogSoftmax", 1, 1, 1, TYPES_FLOAT, USING, .variant = SOFTMAX_LOG},
    {"Hardmax", 1, 1, 1, TYPES_FLOAT, USING, .variant = SOFTMAX_HARD},
    {0},
};
