#include "backends/cpu/passes/passes.h"
#include "backends/cpu/support/prologue.h"
#include "graph/ops/axis.h"
#include "graph/ops/nn/channel_norm.h"
#include "graph/passes/patterns.h"

#include <string.h>

/* A scale that varies has a row for each sample. */
static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    const prologue_conv_params *p = n->params;
    for (int i = 0; i < n->inputs; i++) {
        bool batched = i == 0 || i == n->fused.residual || i >= p->second_part;
        if (n->in[i] && i != p->scale && edge_varies(n->in[i]) != batched)
            return false;
    }
    return true;
}

static bool is_gate_for(const shape *gate, const shape *x) {
    return gate->rank == x->rank && gate->dims[0] == x->dims[0] && gate->dims[1] == x->dims[1] &&
           shape_span(gate, 2, gate->rank) == 1;
}

static tarn_status *infer_prologue_conv(call *c) {
    prologue_conv_params *p = c->params;
    const shape *scale = &c->in[p->scale].shape;
    tensor x = c->in[0];
    for (int i = p->second_part; i < c->inputs; i++)
        x.shape.dims[1] += c->in[i].shape.dims[1];
    if (scale->rank > 1 && !is_gate_for(scale, &x.shape))
        return declined();
    return resolve_conv(&p->conv, &x, &c->in[1], &c->out[0].shape);
}

static const op_def prologue_conv_op = {"Conv",
                                        .infer = infer_prologue_conv,
                                        .params_size = sizeof(prologue_conv_params),
                                        .engine = "prologue_conv",
                                        .bias_input = 2,
                                        .take_samples = take_samples,
                                        .flags = OP_FUSES};

typedef struct prologue {
    edge *x; /* what is left to make the input from */
    edge *scale, *shift;
    unary activation;
    const char *label;
} prologue;

static tarn_status *take(graph *g, prologue *p, const node *n, edge *x) {
    p->x = x;
    p->label = region_printf(g->memory, "%s+%s", n->label, p->label);
    return p->label ? NULL : out_of_memory();
}

static tarn_status *take_batch_norm(graph *g, prologue *p, const node *n) {
    const batch_norm_params *params = n->params;
    tensor in[NORM_VARIANCE + 1] = {0};
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        if (!edge_is_constant(n->in[i]))
            return NULL;
        n->in[i]->assumed = true;
        in[i] = n->in[i]->tensor;
    }
    if (params->training || params->per_element)
        return NULL;
    const shape channels = {1, {params->channels}};
    TRY(add_constant(g, n->name, PLAN_CONSTANT, &channels, &p->scale));
    TRY(add_constant(g, n->name, PLAN_CONSTANT, &channels, &p->shift));
    for (int64_t channel = 0; channel < params->channels; channel++) {
        affine a = batch_norm_affine(in, params->epsilon, channel);
        ((float *)p->scale->tensor.data)[channel] = (float)a.scale;
        ((float *)p->shift->tensor.data)[channel] = (float)a.shift;
    }
    p->activation = n->fused.activation;
    return take(g, p, n, n->in[0]);
}

/* Squeeze-and-excitation: a factor for each channel of each sample. */
static tarn_status *take_gate(graph *g, prologue *p, const node *n) {
    const shape *whole = &p->x->tensor.shape;
    for (int k = 0; k < 2 && broadcasts_plainly(n); k++) {
        const shape *gate = &n->in[k]->tensor.shape;
        if (!edge_is_constant(n->in[k]) && shape_equal(&n->in[1 - k]->tensor.shape, whole) &&
            is_gate_for(gate, whole)) {
            p->scale = n->in[k];
            return take(g, p, n, n->in[1 - k]);
        }
    }
    return NULL;
}

static bool joins_channels(const node *n) {
    for (int i = 0; n && i < n->inputs; i++) {
        if (!tensor_count(&n->in[i]->tensor))
            return false;
    }
    return n && ((const axis_params *)n->params)->axis == 1;
}

static tarn_status *fuse_prologue(graph *g, node *conv) {
    prologue p = {conv->in[0], .label = conv->label};
    if (made_by(p.x, "BatchNormalization"))
        TRY(take_batch_norm(g, &p, p.x->producer));
    else if (made_by(p.x, "Mul"))
        TRY(take_gate(g, &p, p.x->producer));
    const node *concat = joins_channels(made_by(p.x, "Concat")) ? p.x->producer : NULL;
    if (concat)
        TRY(take(g, &p, concat, concat->in[0]));
    if (p.x == conv->in[0])
        return NULL;

    int parts = concat ? concat->inputs : 1;
    edge **in;
    prologue_conv_params *params;
    NEW(g->memory, params, 1);
    *params = (prologue_conv_params){*(const conv_params *)conv->attributes, p.activation,
                                     conv->inputs, conv->inputs + 1, conv->inputs + 2};
    int inputs = params->second_part + parts - 1;
    NEW(g->memory, in, (size_t)inputs);
    memcpy(in, conv->in, (size_t)conv->inputs * sizeof(edge *));
    in[params->scale] = p.scale;
    in[params->shift] = p.shift;
    for (int i = 0; i < parts; i++)
        in[prologue_part(params, i)] = concat ? concat->in[i] : p.x;
    conv->op = &prologue_conv_op;
    conv->label = p.label;
    conv->attributes = conv->params = params;
    conv->in = in;
    conv->inputs = inputs;
    return NULL;
}

tarn_status *fuse_prologues(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        if (is_pointwise_conv(graph_node(g, i)))
            TRY(fuse_prologue(g, graph_node(g, i)));
    }
    graph_tidy(g);
    return NULL;
}
