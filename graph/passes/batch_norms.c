#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/channel_norm.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* A layer's weight as [outer, channels, inner], by output channel. */
typedef struct layer {
    node *node;
    int64_t outer, channels, inner;
    double bias_scale;
} layer;

static bool is_float_constant(const edge *e) {
    return edge_is_constant(e) && e->tensor.type == TARN_FLOAT32;
}

static bool is_vector(const edge *e, int64_t length) {
    return is_float_constant(e) && e->tensor.shape.rank == 1 && e->tensor.shape.dims[0] == length;
}

/* A weight that other nodes share is left alone, as each would need a copy. */
static bool describe_layer(node *n, layer *l) {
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
    *l = (layer){n, shape_span(w, 0, axis), w->dims[axis], shape_span(w, axis + 1, w->rank),
                 gemm ? gemm->beta : 1};
    return !node_bias(n) || is_vector(node_bias(n), l->channels);
}

/* Fills `inputs` for batch_norm_affine. An infinite scale would turn zero weights into NaN. */
static bool read_norm(const node *norm, int64_t channels, tensor *inputs) {
    const batch_norm_params *p = norm->params;
    if (p->training || p->per_element)
        return false;
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        if (!is_vector(norm->in[i], channels))
            return false;
        inputs[i] = norm->in[i]->tensor;
    }
    for (int64_t c = 0; c < channels; c++) {
        affine a = batch_norm_affine(inputs, p->epsilon, c);
        if (!isfinite((float)a.scale) || !isfinite((float)a.shift))
            return false;
    }
    return true;
}

static tarn_status *fold(graph *g, const layer *l, node *norm, const tensor *inputs) {
    node *n = l->node;
    const edge *old_bias = node_bias(n);
    TRY(constants_unshare(g->constants, &n->in[1]->tensor));
    TRY(add_constant(g, norm->in[NORM_BIAS]->name, MODEL_CONSTANT, &(shape){1, {l->channels}},
                     &n->in[n->op->bias_input]));
    float *weight = n->in[1]->tensor.data, *bias = node_bias(n)->tensor.data;
    for (int64_t c = 0; c < l->channels; c++) {
        affine a = batch_norm_affine(inputs, ((batch_norm_params *)norm->params)->epsilon, c);
        double before = old_bias ? l->bias_scale * tensor_real(&old_bias->tensor, c) : 0;
        bias[c] = (float)(before * a.scale + a.shift);
        for (int64_t o = 0; o < l->outer; o++) {
            float *row = weight + (o * l->channels + c) * l->inner;
#pragma omp simd
            for (int64_t i = 0; i < l->inner; i++)
                row[i] *= (float)a.scale;
        }
    }
    if (node_is(n, "Gemm"))
        ((matmul_params *)n->params)->beta = 1;
    n->out[0] = norm->out[0];
    n->out[0]->producer = n;
    norm->op = NULL;
    return NULL;
}

tarn_status *fold_batch_norms(graph *g) {
    /* Each fold goes over the whole weight, so a long chain of them could take any time. */
    enum { MOST_FOLDS = 2 };
    uint8_t *folds; /* by the layer's position */
    NEW(g->memory, folds, g->nodes.count);
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *norm = graph_node(g, i);
        layer l;
        tensor inputs[NORM_VARIANCE + 1];
        if (node_is(norm, "BatchNormalization") && norm->in[0]->uses == 1 &&
            describe_layer(norm->in[0]->producer, &l) && folds[l.node->position] < MOST_FOLDS &&
            read_norm(norm, l.channels, inputs)) {
            folds[l.node->position]++;
            TRY(fold(g, &l, norm, inputs));
        }
    }
    graph_tidy(g);
    return NULL;
}
