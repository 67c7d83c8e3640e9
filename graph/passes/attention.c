/* Softmax(masks(cap(scale * Q K'))) V, as exporters write it. Reshapes may lie between the steps.
 */
#include "graph/ops/nn/attention.h"
#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/softmax.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* Bounds the search, which may branch at each Add. */
enum { MOST_STEPS = 10 };

typedef struct match {
    attention_params params;
    edge *in[SPELT_INPUTS]; /* those that give only their shape are still the model's own */
} match;

static edge *before_reshapes(edge *e) {
    while (e->uses == 1 && node_has_engine(e->producer, "reshape"))
        e = e->producer->in[0];
    return e;
}

static edge *after_reshapes(edge *e) {
    for (node *n; node_has_engine(n = edge_only_reader(e), "reshape") && n->in[0] == e;)
        e = n->out[0];
    return e;
}

/* MatMul, or ONNX Runtime's with a factor or a transposed B; else NULL. */
static const matmul_params *as_product(const node *n) {
    const matmul_params *p = node_has_engine(n, "matmul") && !node_is(n, "Gemm") ? n->params : NULL;
    return p && !p->transpose_a && !p->rows_first[0] && !p->rows_first[1] ? p : NULL;
}

/* The product, with the factors and the Tanh that may follow it. */
static bool match_scores(edge *e, match *m) {
    float factor = 1, cap = 0;
    for (int step = 0; step < MOST_STEPS && (e = before_reshapes(e))->uses == 1; step++) {
        const node *n = e->producer;
        const matmul_params *product = as_product(n);
        if (product) {
            factor *= product->alpha;
            m->params.keys_are_rows = product->transpose_b;
            m->params.softcap = cap;
            m->params.scale = cap != 0 ? (double)factor * cap : factor;
            m->in[0] = n->in[0];
            m->in[ATTENTION_KEY] = n->in[1];
            return true;
        }
        if (node_is(n, "Tanh") && cap == 0) {
            cap = factor;
            factor = 1;
            e = n->in[0];
        } else if (!(e = take_factor(n, &factor))) {
            break;
        }
    }
    return false;
}

/* Whether `n` is a mask on its input `k`. */
static bool as_mask(const node *n, int k, score_mask *mask, edge **operand) {
    if (node_is(n, "Where") && k > 0 && is_scalar(n->in[3 - k])) {
        *mask = (score_mask){k == 1 ? MASK_KEEPS : MASK_FILLS, (float)assume_scalar(n->in[3 - k])};
        *operand = n->in[0];
        return true;
    }
    if ((!node_is(n, "Add") && !node_is(n, "Max")) || !broadcasts_plainly(n))
        return false;
    *mask = (score_mask){node_is(n, "Add") ? MASK_ADDS : MASK_RAISES};
    *operand = n->in[1 - k];
    return true;
}

/* The masks end up in the order in which they apply. */
static bool match_masked_scores(edge *e, int room, match *m) {
    if (match_scores(e, m))
        return true;
    e = before_reshapes(e);
    const node *n = e->uses == 1 ? e->producer : NULL;
    for (int k = 0; room && n && k < n->inputs; k++) {
        score_mask mask;
        edge *operand;
        if (!as_mask(n, k, &mask, &operand) || !match_masked_scores(n->in[k], room - 1, m))
            continue;
        int index = m->params.mask_count++;
        mask.input = SPELT_MASKS + 2 * index;
        m->params.masks[index] = mask;
        m->in[mask.input] = operand;
        m->in[mask.input + 1] = e;
        return true;
    }
    return false;
}

/* PyTorch's Where(IsNaN(weights), 0, weights), or NULL. */
static const node *nan_guard(edge *weights) {
    const node *where = weights->uses == 2 ? weights->last_reader : NULL;
    const node *test = where && node_is(where, "Where") ? made_by(where->in[0], "IsNaN") : NULL;
    return test && test->in[0] == weights && where->in[2] == weights && is_number(where->in[1], 0)
               ? where
               : NULL;
}

/* Returns the second product, or NULL. */
static node *match_attention(const graph *g, const node *softmax, match *m) {
    const tensor *scores = &softmax->in[0]->tensor;
    const node *guard = nan_guard(softmax->out[0]);
    edge *weights = after_reshapes((guard ? guard : softmax)->out[0]);
    node *product = edge_only_reader(weights);
    *m = (match){{.left_window = -1,
                  .right_window = -1,
                  .lost_rows = guard ? LOST_ROWS_ARE_ZERO : LOST_ROWS_ARE_NAN}};
    if (!has_fusing_type(g, softmax->in[0]) || !tensor_count(scores) ||
        ((const softmax_params *)softmax->params)->axis != scores->shape.rank - 1 ||
        !node_is(product, "MatMul") || product->in[0] != weights ||
        !match_masked_scores(softmax->in[0], MOST_MASKS, m))
        return NULL;
    m->in[ATTENTION_VALUE] = product->in[1];
    m->in[SPELT_SCORES] = softmax->in[0];
    m->in[SPELT_WEIGHTS] = weights;
    return product;
}

/* Removes a constant factor from an operand, or from before the views that lead to it. */
static void take_early_factor(edge **operand, double *scale) {
    while ((*operand)->uses == 1) {
        node *n = (*operand)->producer;
        float factor = 1;
        edge *earlier = take_factor(n, &factor);
        if (earlier) {
            *operand = earlier;
            *scale *= factor;
            return;
        }
        if (!node_has_engine(n, "reshape") && !node_has_engine(n, "view"))
            return;
        operand = &n->in[0];
    }
}

static tarn_status *replace(graph *g, node *product, match *m) {
    node fused = *product;
    bool accepted;
    for (int i = 0; i < SPELT_INPUTS; i++) {
        if (m->in[i] && input_in(i, spelt_attention_op.shape_only_inputs))
            TRY(add_witness(g, m->in[i], &m->in[i]));
    }
    TRY(become(g, &fused, &spelt_attention_op, &m->params, m->in, SPELT_INPUTS));
    TRY(accepts_its_edges(&fused, &accepted));
    if (!accepted)
        return NULL;
    *product = fused;
    for (int i = 0; i <= ATTENTION_KEY; i++)
        take_early_factor(&product->in[i], &((attention_params *)product->params)->scale);
    return NULL;
}

tarn_status *recognise_attention(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        match m;
        const node *n = graph_node(g, i);
        node *product = node_is(n, "Softmax") ? match_attention(g, n, &m) : NULL;
        if (product)
            TRY(replace(g, product, &m));
    }
    graph_tidy(g);
    return NULL;
}
