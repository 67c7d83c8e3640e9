#include "graph/ops/nn/loss.h"

#include "graph/expand.h"

static tarn_status *parse_loss(parser *p, void *params) {
    loss_params *loss = params;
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

static tarn_status *expand_cross_entropy(parser *p, void *params) {
    (void)params;
    edge *logs = emit(p, "LogSoftmax", EDGES(node_input(p, 0)), ATTRS(ATTR_INT("axis", 1)));
    emit_output(p, 0,
                emit(p, "NegativeLogLikelihoodLoss",
                     EDGES(logs, node_input(p, LOSS_LABELS), node_input(p, LOSS_WEIGHTS)),
                     ATTRS(ATTR_FORWARD("reduction"), ATTR_FORWARD("ignore_index"))));
    emit_output(p, 1, logs);
    return NULL;
}

const op_def loss_ops[] = {
    {"NegativeLogLikelihoodLoss", 12, 2, 3, TYPES_FLOAT, infer_loss,
     PARAMS(parse_loss, loss_params), .engine = "loss", .flags = OP_FOLLOWS_WIDENED},
    {"SoftmaxCrossEntropyLoss", 12, 2, 3, .parse = expand_cross_entropy, .max_outputs = 2},
    {0},
};
