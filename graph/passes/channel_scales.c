#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/channel_norm.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* A layer's weight as [outer, channels, inner], by output channel. */
typedef struct layer {
    node *node;
    int64_t outer, channels, inner;
    edge **bias; /* NULL if it has no place for one */
    double bias_scale;
    int least_rank, later_axes; /* of the output, and its axes after the channels */
} layer;

static bool is_float_constant(const edge *e) {
    return edge_is_constant(e) && e->tensor.type == TARN_FLOAT32;
}

static bool is_vector(const edge *e, int64_t length) {
    return is_float_constant(e) && e->tensor.shape.rank == 1 && e->tensor.shape.dims[0] == length;
}

/* Its bias, if any, is an Add after it. */
static bool describe_product(node *n, layer *l) {
    edge **bias = NULL;
    if (node_is(n, "Add") && !((const broadcast_params *)n->params)->has_axis) {
        int k = edge_is_constant(n->in[1]);
        bias = &n->in[k];
        n = n->in[1 - k]->uses == 1 ? n->in[1 - k]->producer : NULL;
    }
    if (!n || !node_is(n, "MatMul") || !is_float_constant(n->in[1]) || n->in[1]->uses != 1)
        return false;
    const shape *w = &n->in[1]->tensor.shape;
    *l = (layer){n, w->dims[0], w->dims[1], 1, bias, 1, 1};
    return w->rank == 2 && shape_count(w) && (!bias || is_vector(*bias, l->channels));
}

/* A weight that other nodes share is left alone, as each would need a copy. */
static bool describe_layer(node *n, layer *l) {
    if (!n || describe_product(n, l))
        return n;
    bool conv = node_is(n, "Conv");
    if ((!conv && !node_is(n, "Gemm")) || !is_float_constant(n->in[1]) || n->in[1]->uses != 1)
        return false;
    const shape *w = &n->in[1]->tensor.shape;
    if ((conv ? w->rank < 3 : w->rank != 2) || shape_count(w) == 0)
        return false;
    const matmul_params *gemm = conv ? NULL : n->params;
    /* Its columns are the channels only if its output is a matrix, and no rank is known yet. */
    if (gemm && gemm->any_rank)
        return false;
    int axis = gemm && !gemm->transpose_b;
    *l = (layer){n,
                 shape_span(w, 0, axis),
                 w->dims[axis],
                 shape_span(w, axis + 1, w->rank),
                 &n->in[n->op->bias_input],
                 gemm ? gemm->beta : 1,
                 w->rank,
                 w->rank - 2};
    return !node_bias(n) || is_vector(node_bias(n), l->channels);
}

/* A node that maps each channel of its input `from` by a scale and a shift. */
typedef struct channel_map {
    node *node;
    int from;
    tensor norm_inputs[NORM_VARIANCE + 1];
} channel_map;

static affine affine_at(const channel_map *m, int64_t channel) {
    if (node_is(m->node, "BatchNormalization"))
        return batch_norm_affine(m->norm_inputs, ((batch_norm_params *)m->node->params)->epsilon,
                                 channel);
    double x = tensor_real(&m->node->in[1 - m->from]->tensor, channel);
    return node_is(m->node, "Mul") ? (affine){x, 0} : (affine){1, x};
}

static bool read_norm(channel_map *m, int64_t channels) {
    const batch_norm_params *p = m->node->params;
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        if (!is_vector(m->node->in[i], channels))
            return false;
        m->norm_inputs[i] = m->node->in[i]->tensor;
    }
    return !m->from && !p->training && !p->per_element;
}

/* Whether `n` has a constant beside input `from` with a value for each channel, and no other. */
static bool has_channel_operand(const node *n, int from, const layer *l) {
    const edge *e = n->in[1 - from];
    if (!is_float_constant(e) || ((const broadcast_params *)n->params)->has_axis)
        return false;
    const shape *s = &e->tensor.shape;
    int axis = s->rank - 1 - l->later_axes;
    return axis >= 0 && s->rank <= l->least_rank && s->dims[axis] == l->channels &&
           shape_count(s) == l->channels;
}

/* An infinite scale would turn zero weights into NaN. */
static bool read_map(channel_map *m, const layer *l) {
    bool is_product = node_is(l->node, "MatMul");
    if (node_is(m->node, "BatchNormalization") ? is_product || !read_norm(m, l->channels)
                                               : !has_channel_operand(m->node, m->from, l))
        return false;
    for (int64_t c = 0; c < l->channels; c++) {
        affine a = affine_at(m, c);
        if (!isfinite((float)a.scale) || !isfinite((float)a.shift))
            return false;
    }
    /* A first bias can be fused as it is. */
    return !node_is(m->node, "Add") || (l->bias && *l->bias);
}

static tarn_status *fold_bias(graph *g, const layer *l, const channel_map *m) {
    const edge *old = *l->bias;
    TRY(add_constant(g, m->node->name, MODEL_CONSTANT, &(shape){1, {l->channels}}, l->bias));
    for (int64_t c = 0; c < l->channels; c++) {
        affine a = affine_at(m, c);
        double before = old ? l->bias_scale * tensor_real(&old->tensor, c) : 0;
        ((float *)(*l->bias)->tensor.data)[c] = (float)(before * a.scale + a.shift);
    }
    if (node_is(l->node, "Gemm"))
        ((matmul_params *)l->node->params)->beta = 1;
    return NULL;
}

static tarn_status *fold_weights(graph *g, const layer *l, const channel_map *m) {
    float *scales;
    NEW(g->memory, scales, (size_t)l->channels);
    for (int64_t c = 0; c < l->channels; c++)
        scales[c] = (float)affine_at(m, c).scale;
    TRY(constants_unshare(g->constants, &l->node->in[1]->tensor));
    float *weight = l->node->in[1]->tensor.data;
    for (int64_t row = 0; row < l->outer * l->channels; row += l->channels) {
        for (int64_t c = 0; c < l->channels; c++) {
#pragma omp simd
            for (int64_t i = 0; i < l->inner; i++)
                weight[(row + c) * l->inner + i] *= scales[c];
        }
    }
    return NULL;
}

static tarn_status *try_fold(graph *g, channel_map *m, uint8_t *folds) {
    /* Each fold goes over the whole weight, so a long chain of them could take any time. */
    enum { MOST_FOLDS = 3 };
    const edge *x = m->node->in[m->from];
    node *last = x->producer;
    layer l;
    if (x->uses != 1 || !describe_layer(last, &l) || folds[l.node->position] == MOST_FOLDS ||
        !read_map(m, &l))
        return NULL;
    folds[l.node->position]++;
    if (!node_is(m->node, "Add"))
        TRY(fold_weights(g, &l, m));
    if (l.bias)
        TRY(fold_bias(g, &l, m));
    last->out[0] = m->node->out[0];
    last->out[0]->producer = last;
    m->node->op = NULL;
    return NULL;
}

tarn_status *fold_channel_scales(graph *g) {
    uint8_t *folds; /* by the layer's position */
    NEW(g->memory, folds, g->nodes.count);
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        for (int from = 0; from < 2; from++) {
            if (node_is(n, "BatchNormalization") || node_is(n, "Mul") || node_is(n, "Add"))
                TRY(try_fold(g, &(channel_map){n, from}, folds));
        }
    }
    graph_tidy(g);
    return NULL;
}
