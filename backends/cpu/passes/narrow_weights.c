/* Gives the readers of dequantised weights the integers instead. */
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/quantised.h"
#include "graph/ops/axis.h"
#include "graph/ops/movement/view.h"
#include "graph/ops/quant/quantized_product.h"

bool dequantises_weights(const node *n) {
    if (!n || !node_is(n, "DequantizeLinear"))
        return false;
    const tensor *data = &n->in[0]->tensor;
    return edge_is_constant(n->in[0]) && edge_is_constant(n->in[1]) && !edge_varies(n->in[2]) &&
           dtype_in(data->type, TYPES_BYTE | TYPES_SMALL_INTEGER) && data->shape.rank >= 2 &&
           tensor_count(data);
}

/* Leaves `w` with no source unless `e` is valid weights, which may have been transposed. */
static tarn_status *find_weights(const edge *e, dequantised_weights *w) {
    const node *turn = node_is(e->producer, "Transpose") ? e->producer : NULL;
    node *source = (turn ? turn->in[0] : e)->producer;
    if (!dequantises_weights(source) || (turn && source->in[0]->tensor.shape.rank != 2))
        return NULL;
    region scratch = {0};
    call c, turned;
    tarn_status *status = node_call(source, &scratch, &c);
    if (!status)
        status = node_infer(source, &scratch, &c);
    if (!status && turn && !(status = node_call(turn, &scratch, &turned))) {
        turned.in[0] = c.out[0];
        status = node_infer(turn, &scratch, &turned);
    }
    if (!status)
        *w = (dequantised_weights){source, *(const quantize_params *)c.params,
                                   turn && ((const view *)turned.params)->axes[0].source == 1};
    region_free(&scratch);
    if (tarn_status_code(status) == TARN_OUT_OF_MEMORY)
        return status;
    tarn_status_free(status);
    return NULL;
}

/* Whether a product only multiplies A by its matrix, and adds a row. Notes how that lies. */
static bool is_plain_product(const node *n, dequantised_weights *w) {
    const matmul_params *p = n->params;
    const shape *stored = &w->source->in[0]->tensor.shape;
    const edge *bias = node_bias(n);
    w->transposed ^= p->transpose_b;
    return stored->rank == 2 && p->alpha == 1 && !p->transpose_a &&
           (!bias ||
            (p->beta == 1 && edge_is_constant(bias) &&
             shape_equal(&bias->tensor.shape, &(shape){1, {stored->dims[!w->transposed]}})));
}

static bool suits_integers(const node *n, const dequantised_weights *w) {
    const tensor *data = &w->source->in[0]->tensor, *scales = &w->source->in[1]->tensor;
    int filter_axis = node_is(n, "Conv") ? 0 : !w->transposed;
    bool per_filter = w->params.axis == filter_axis && !w->params.block_size;
    return dtype_in(data->type, TYPES_BYTE) && scales->type == TARN_FLOAT32 &&
           (!w->params.output_type || w->params.output_type == TARN_FLOAT32) &&
           (tensor_count(scales) == 1 || per_filter) &&
           tensor_count(data) / data->shape.dims[filter_axis] <= SAFE_DEPTH &&
           read_byte_scale(dequantiser_of(n->in[0]), &(byte_scale){0});
}

static tarn_status *become_like(graph *g, node *n, const op_def *op, const void *attributes,
                                edge *const *in, int inputs) {
    const char *label = n->label;
    TRY(become(g, n, op, attributes, in, inputs));
    n->label = label;
    n->attributes = NULL;
    return NULL;
}

static tarn_status *multiply_integers(graph *g, node *n, const dequantised_weights *w) {
    edge *in[SCALED_INPUTS] = {[SCALED_REAL_BIAS] = node_bias(n)};
    for (int i = 0; i < 3; i++) {
        in[SCALED_A + i] = n->in[0]->producer->in[i];
        in[SCALED_B + i] = w->source->in[i];
    }
    /* They must outlast the DequantizeLinear. */
    for (int i = 0; i < SCALED_Y_SCALE; i++) {
        if (in[i])
            in[i]->uses++;
    }
    if (node_is(n, "Conv"))
        return become_like(g, n, &scaled_conv_op, n->params, in, SCALED_INPUTS);
    return become_like(g, n, &scaled_matmul_op, &(matmul_params){.transpose_b = w->transposed}, in,
                       SCALED_INPUTS);
}

/* The stored weights are freed with their last reader, so that all are never held twice. */
static void drop_reader(graph *g, edge *e) {
    node *n = e->producer;
    if (--e->uses)
        return;
    for (int i = 0; i < n->inputs; i++) {
        if (edge_is_constant(n->in[i]))
            graph_drop_constant(g, n->in[i]);
        else if (n->in[i])
            drop_reader(g, n->in[i]);
    }
}

static tarn_status *multiply_blocks(graph *g, node *n, const dequantised_weights *w,
                                    block_edges *blocks) {
    if (!blocks->codes)
        TRY(convert_to_blocks(g, w, blocks));
    if (!blocks->codes)
        return NULL;
    edge *in[] = {n->in[0], blocks->codes, blocks->scales,
                  blocks->zeros, [BLOCK_BIAS] = node_bias(n)};
    drop_reader(g, n->in[1]);
    return become_like(g, n, op_find("com.microsoft", "MatMulNBits", 1), &blocks->params, in,
                       COUNT_OF(in));
}

static tarn_status *gather_from(graph *g, const node *gather, edge **table) {
    node *n;
    if (!*table)
        return NULL;
    TRY(graph_add_node(g, gather->name, gather->op, 2, 1, &n));
    memcpy(n->params, gather->params, gather->op->params_size);
    n->in[0] = *table;
    n->in[1] = gather->in[1];
    (*table)->uses++;
    TRY(graph_add_edge(g, gather->out[0]->name, &n->out[0]));
    n->out[0]->producer = n;
    *table = n->out[0];
    return NULL;
}

/* Gives a scale or zero point for each row of a table the form of one block in each. */
static tarn_status *as_column(graph *g, edge **e) {
    edge *vector = *e;
    if (!vector)
        return NULL;
    TRY(graph_add_edge(g, vector->name, e));
    (*e)->tensor = vector->tensor;
    (*e)->tensor.shape = (shape){2, {tensor_count(&vector->tensor), 1}};
    constants_hold(g->constants, &vector->tensor);
    return NULL;
}

/* Rows are picked from the table first, and then dequantised. */
static tarn_status *gather_first(graph *g, node *n, const dequantised_weights *w) {
    edge *in[] = {w->source->in[0], w->source->in[1], w->source->in[2]};
    quantize_params p = w->params;
    bool is_one = tensor_count(&in[1]->tensor) == 1 && in[1]->tensor.shape.rank <= 1;
    bool per_row = !is_one && p.axis == 0;
    if (in[0]->tensor.shape.rank != 2 || w->transposed || ((const axis_params *)n->params)->axis ||
        (per_row && p.block_size))
        return NULL;
    quantize_params attributes = {-1, per_row ? MAX_ELEMENTS : p.block_size, p.output_type};
    TRY(gather_from(g, n, &in[0]));
    for (int i = 1; i < 3; i++) {
        if (per_row)
            TRY(as_column(g, &in[i]));
        if (!is_one && attributes.block_size)
            TRY(gather_from(g, n, &in[i]));
        else if (in[i])
            in[i]->uses++;
    }
    return become_like(g, n, w->source->op, &attributes, in, COUNT_OF(in));
}

/* `converted` has two entries for each node: for its weights as they lie, and transposed. */
static tarn_status *narrow_reader(graph *g, node *n, block_edges *converted) {
    bool conv = node_is(n, "Conv"), product = node_has_engine(n, "matmul");
    dequantised_weights w = {0};
    if (conv || product || node_is(n, "Gather"))
        TRY(find_weights(n->in[conv || product], &w));
    if (!w.source || (product && !is_plain_product(n, &w)))
        return NULL;
    if (!conv && !product)
        return gather_first(g, n, &w);
    if (suits_integers(n, &w))
        return multiply_integers(g, n, &w);
    return product && edge_varies(n->in[0])
               ? multiply_blocks(g, n, &w, &converted[2 * w.source->position + w.transposed])
               : NULL;
}

tarn_status *keep_weights_narrow(graph *g, region *scratch) {
    size_t count = g->nodes.count;
    block_edges *converted;
    NEW(scratch, converted, 2 * count);
    for (size_t i = 0; i < count; i++)
        TRY(narrow_reader(g, graph_node(g, i), converted));
    TRY(graph_sort(g));
    graph_tidy(g);
    return NULL;
}
