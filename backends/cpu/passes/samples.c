#include "backends/cpu/passes/samples.h"

#include "graph/ops/math/broadcast.h"
#include "graph/ops/math/matmul.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/movement/view.h"
#include "graph/ops/nn/channel_norm.h"
#include "graph/ops/nn/conv.h"
#include "graph/ops/nn/normalize.h"
#include "graph/ops/nn/pool.h"
#include "graph/ops/nn/resize.h"
#include "graph/ops/nn/softmax.h"

/* Says whether the samples are independent. If they are, it also sets the params for `samples` of
 * them, which changes nothing when that is `batch`. */
typedef bool rule(const node *n, int64_t batch, int64_t samples);

static bool varies(const edge *e) {
    return e && !edge_is_constant(e);
}

/* Whether input 0 varies, and beside it only the residual of a fused layer. */
static bool has_one_operand(const node *n) {
    for (int i = 1; i < n->inputs; i++) {
        bool residual = n->op->flags & OP_FUSES && i == RESIDUAL_INPUT;
        if (n->in[i] && varies(n->in[i]) != residual)
            return false;
    }
    return varies(n->in[0]);
}

/* Whether a shape that broadcasts to `rank` axes is the same for every sample. */
static bool spares_batch(const shape *s, int rank) {
    return s->rank < rank || s->dims[0] == 1;
}

static bool plain_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    return has_one_operand(n);
}

static bool broadcast_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    int rank = n->out[0]->tensor.shape.rank;
    for (int i = 0; i < n->inputs; i++) {
        const shape *s = &n->in[i]->tensor.shape;
        if (varies(n->in[i]) ? s->rank != rank : !spares_batch(s, rank))
            return false;
    }
    return !((const broadcast_params *)n->params)->trailing_ones;
}

/* Along another axis, the parts all have the batch; so do the constants, which is no good. */
static bool concat_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    for (int i = 0; i < n->inputs; i++) {
        if (!varies(n->in[i]))
            return false;
    }
    return true;
}

/* A scale that varies has a row for each sample. */
static bool prologue_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    for (int i = 0; i < n->inputs; i++) {
        bool batched = i == 0 || i == RESIDUAL_INPUT || i >= PROLOGUE_PARTS;
        if (n->in[i] && i != PROLOGUE_SCALE && varies(n->in[i]) != batched)
            return false;
    }
    return true;
}

static bool reduce_rule(const node *n, int64_t batch, int64_t samples) {
    return plain_rule(n, batch, samples) && !(((const reduce_params *)n->params)->axes & 1);
}

static bool pool_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    window_axis *first = ((pool_params *)n->params)->pool.axes;
    if (!has_one_operand(n) || !window_is_identity(first))
        return false;
    first->in = first->out = samples;
    return true;
}

static bool batch_norm_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    batch_norm_params *p = n->params;
    if (!has_one_operand(n) || p->training)
        return false;
    p->outer = samples;
    return true;
}

static bool normalize_rule(const node *n, int64_t batch, int64_t samples) {
    normalize_params *p = n->params;
    if (!has_one_operand(n) || p->axes & 1 || p->view.dims[0] != batch ||
        !spares_batch(&p->scale, p->view.rank) || !spares_batch(&p->bias, p->view.rank))
        return false;
    p->view.dims[0] = samples;
    return true;
}

static bool softmax_rule(const node *n, int64_t batch, int64_t samples) {
    softmax_params *p = n->params;
    if (!has_one_operand(n) || p->outer % batch)
        return false;
    p->outer = p->outer / batch * samples;
    return true;
}

static bool follows_batch(const edge *operand, const matrix_strides *s, int64_t batch) {
    return s->batch[0] == (varies(operand) ? tensor_count(&operand->tensor) / batch : 0);
}

static bool matmul_rule(const node *n, int64_t batch, int64_t samples) {
    matmul_params *p = n->params;
    const edge *bias = n->in[BIAS_INPUT];
    if (!p->batch.rank || p->batch.dims[0] != batch || !follows_batch(n->in[0], &p->a, batch) ||
        !follows_batch(n->in[1], &p->b, batch) || (bias && bias->tensor.shape.rank > 1) ||
        edge_is_constant(n->in[RESIDUAL_INPUT]))
        return false;
    p->batch.dims[0] = samples;
    return true;
}

static bool view_rule(const node *n, int64_t batch, int64_t samples) {
    view *v = &((view_params *)n->params)->view;
    if (!has_one_operand(n) || !v->rank || v->starts[0] || v->axes->length != batch ||
        v->axes->source || v->axes->step != 1)
        return false;
    v->axes->length = samples;
    return true;
}

static bool resize_rule(const node *n, int64_t batch, int64_t samples) {
    (void)batch;
    resize_params *p = n->params;
    if (!has_one_operand(n) || !resize_keeps_axis(p, 0))
        return false;
    p->axes->in = p->axes->out = samples;
    return true;
}

/* Every variable input and every output is known to have the batch as its axis 0. For Split and for
 * a reshape, that is enough. */
static rule *rule_for(const node *n) {
    static const struct {
        const char *engine;
        rule *rule;
    } rules[] = {
        {"Conv", plain_rule},          {"ConvTranspose", plain_rule},
        {"unary", plain_rule},         {"reshape", plain_rule},
        {"Split", plain_rule},         {"broadcast", broadcast_rule},
        {"Concat", concat_rule},       {"reduce", reduce_rule},
        {"pool", pool_rule},           {"BatchNormalization", batch_norm_rule},
        {"normalize", normalize_rule}, {"softmax", softmax_rule},
        {"matmul", matmul_rule},       {"view", view_rule},
        {"Resize", resize_rule},       {"prologue_conv", prologue_rule},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (node_has_engine(n, rules[i].engine))
            return rules[i].rule;
    }
    return NULL;
}

static bool has_batch(const edge *e, int64_t batch) {
    const tensor *t = &e->tensor;
    return t->type != TARN_STRING && t->shape.rank > 1 && t->shape.dims[0] == batch &&
           tensor_count(t);
}

int64_t node_batch(const node *n) {
    int64_t batch = n->out[0] && n->out[0]->tensor.shape.rank ? n->out[0]->tensor.shape.dims[0] : 0;
    if (batch < 2)
        return 0;
    for (int i = 0; i < n->inputs; i++) {
        if (varies(n->in[i]) && !has_batch(n->in[i], batch))
            return 0;
    }
    /* Further outputs, such as a pool's indices, may count from the first sample. */
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i] && (!has_batch(n->out[i], batch) || (i && !node_is(n, "Split"))))
            return 0;
    }
    rule *applies = rule_for(n);
    return applies && applies(n, batch, batch) ? batch : 0;
}

void node_set_batch(node *n, int64_t samples) {
    rule_for(n)(n, n->out[0]->tensor.shape.dims[0], samples);
}
