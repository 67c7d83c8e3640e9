/* Makes scaled products of the other ways to write one. */
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/quantised.h"
#include "graph/ops/quant/quantized_product.h"

static bool is_row_for(const edge *e, const node *product) {
    if (node_is(product, "ConvInteger"))
        return runs_along_channels(&e->tensor.shape, &product->out[0]->tensor.shape);
    return shape_equal(&e->tensor.shape,
                       &(shape){1, {((const matmul_params *)product->params)->n}});
}

/* Mul(Cast(sums + bias), scale), as dynamic quantisation writes it. */
static tarn_status *fuse_scaling(graph *g, node *mul, int k) {
    const node *cast = made_by(mul->in[k], "Cast");
    if (!cast || mul->out[0]->tensor.type != TARN_FLOAT32 || !broadcasts_plainly(mul))
        return NULL;
    const node *add = made_by(cast->in[0], "Add");
    edge *sums = add ? add->in[0] : cast->in[0], *scale = mul->in[1 - k];
    const node *conv = made_by(sums, "ConvInteger");
    const node *product = conv ? conv : made_by(sums, "MatMulInteger");
    if (!product || product->in[1]->tensor.shape.rank < 2 ||
        !shape_equal(&sums->tensor.shape, &mul->out[0]->tensor.shape) ||
        (tensor_count(&scale->tensor) != 1 && !is_row_for(scale, product)) ||
        (add && (!broadcasts_plainly(add) || !is_row_for(add->in[1], product))))
        return NULL;
    edge *in[SCALED_INPUTS] = {product->in[0],
                               NULL,
                               product->in[2],
                               product->in[1],
                               scale,
                               product->in[3],
                               [SCALED_BIAS] = add ? add->in[1] : NULL};
    TRY(become(g, mul, conv ? &scaled_conv_op : &scaled_matmul_op, product->attributes, in,
               SCALED_INPUTS));
    mul->name = product->name;
    mul->label = region_printf(g->memory, "%s+Cast+Mul", product->label);
    return mul->label ? NULL : out_of_memory();
}

/* A MatMul of two tensors that are both dequantised, as in attention. */
static tarn_status *fuse_dequantisers(graph *g, node *n) {
    const matmul_params *p = n->params;
    const node *a = dequantiser_of(n->in[0]), *b = dequantiser_of(n->in[1]);
    if (!read_byte_scale(a, &(byte_scale){0}) || !read_byte_scale(b, &(byte_scale){0}) ||
        p->k > SAFE_DEPTH || n->in[1]->tensor.shape.rank < 2)
        return NULL;
    static const matmul_params plain;
    edge *in[SCALED_INPUTS] = {a->in[0], a->in[1], a->in[2], b->in[0], b->in[1], b->in[2]};
    TRY(become(g, n, &shallow_matmul_op, &plain, in, SCALED_INPUTS));
    n->label = "MatMul";
    return NULL;
}

tarn_status *recognise_integer_products(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        for (int k = 0; k < 2 && node_is(n, "Mul"); k++)
            TRY(fuse_scaling(g, n, k));
        if (node_is(n, "MatMul"))
            TRY(fuse_dequantisers(g, n));
    }
    graph_tidy(g);
    return NULL;
}
