#include "graph/ops/math/matmul.h"
#include "graph/ops/movement/view.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* If `n` multiplies or divides by a constant, scales `alpha` likewise and gives the other operand.
 * Extreme factors are left alone, as applying them later could overflow where the model does not.
 */
static edge *take_factor(const node *n, float *alpha) {
    bool divides = node_is(n, "Div");
    for (int k = divides; (divides || node_is(n, "Mul")) && k < 2; k++) {
        edge *other = n->in[1 - k];
        if (!is_scalar(n->in[k]) || !shape_equal(&other->tensor.shape, &n->out[0]->tensor.shape))
            continue;
        double factor = tensor_real(&n->in[k]->tensor, 0);
        if (fabs(factor) >= 0x1p-12 && fabs(factor) <= 0x1p12) {
            *alpha = (float)(divides ? *alpha / factor : *alpha * factor);
            return other;
        }
    }
    return NULL;
}

/* Reads a MatMul's operand from before its Transpose, if rows or columns are contiguous there. */
static edge *take_transpose(const node *transpose, const shape *batch, matrix_strides *result) {
    const view *v = transpose->params;
    int64_t source[MAX_RANK] = {0};
    tensor_strides(&transpose->in[0]->tensor, source);
    if (v->rank < 2)
        return NULL;
    matrix_strides s = {.row = source[v->axes[v->rank - 2].source],
                        .column = source[v->axes[v->rank - 1].source]};
    if (s.row != 1 && s.column != 1)
        return NULL;
    for (int a = 0; a < v->rank - 2; a++)
        s.batch[batch->rank - (v->rank - 2) + a] =
            v->axes[a].length == 1 ? 0 : source[v->axes[a].source];
    *result = s;
    return transpose->in[0];
}

static void fold_operand(node *n, int k) {
    matmul_params *p = n->params;
    edge *earlier = n->in[k]->uses == 1 ? take_factor(n->in[k]->producer, &p->alpha) : NULL;
    if (earlier)
        n->in[k] = earlier;
    const node *transpose = made_by(n->in[k], "Transpose");
    earlier = transpose ? take_transpose(transpose, &p->batch, k ? &p->b : &p->a) : NULL;
    if (earlier)
        n->in[k] = earlier;
}

tarn_status *fold_into_products(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (!node_is(n, "MatMul") || n->out[0]->tensor.type != TARN_FLOAT32)
            continue;
        fold_operand(n, 0);
        fold_operand(n, 1);
        node *reader = edge_only_reader(n->out[0]);
        if (reader && take_factor(reader, &((matmul_params *)n->params)->alpha))
            TRY(absorb(g, n, reader));
    }
    graph_tidy(g);
    return NULL;
}
