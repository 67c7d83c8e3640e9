#include "graph/ops/nn/loss.h"

#include "graph/parser.h"

static tarn_status *parse_loss(parser *p, void *params) {
    loss_params *loss = params;
    loss->log_softmax = parser_op(p)->variant;
    loss->reduction = (loss_reduction)attr_choice(p, "reduction", "mean|sum|none");
    loss->ignores = attr_present(p, "ignore_index");
    loss->ignored_label = attr_int(p, "ignore_index", 0);
    return NULL;
}

static tarn_status *infer_loss(call *c) {
    loss_params *p = c->params;
    const shape *x = &c->in[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    p->outer = x->dims[0];
    p->classes = x->dims[1];
    p->inner = shape_span(x, 2, x->rank);
    shape labels = {1, {p->outer}};
    for (int a = 2; a < x->rank; a++)
        labels.dims[labels.rank++] = x->dims[a];
    TRY(expect_type(&c->in[LOSS_LABELS], "the target", TYPES_INDEX));
    TRY(expect_shape(&c->in[LOSS_LABELS], "the target", &labels));
    TRY(expect_same_type(&c->in[LOSS_WEIGHTS], "the weight", &c->in[0]));
    TRY(expect_vector(&c->in[LOSS_WEIGHTS], "the weight", p->classes));
    c->out[0].shape = p->reduction == LOSS_EACH ? labels : (shape){0};
    return NULL;
}

#define USING TYPES_FLOAT, infer_loss, PARAMS(parse_loss, loss_params), .engine = "loss"

const op_def loss_ops[] = {
    {"NegativeLogLikelihoodLoss", 12, 2, 3, USING},
    {"SoftmaxCrossEntropyLoss", 12, 2, 3, USING, .variant = true, .max_outputs = 2},
    {0},
};
