/* Describes a quantized convolution or matrix product as an integer_product. */
#include "backends/cpu/simd/quant/product.h"
#include "base/parallel.h"

static tarn_status *pack_constant(const packing *p, void *target) {
    SIMD(widen_weights)(p->context, target);
    return NULL;
}

static tarn_status *prepare_weights(prepare_context *context, integer_product *product) {
    const tensor *b = product->operands.b.data, *zero = product->operands.b.zero;
    constancy of_zero = tensor_present(zero) ? zero->constancy : MODEL_CONSTANT;
    if (b->constancy == VARIABLE || of_zero == VARIABLE ||
        (product->matmul && product->matrices > 1)) {
        product->weight_scratch =
            (size_t)round_up((int64_t)weight_bytes(product), MEMORY_ALIGNMENT);
        return NULL;
    }
    int64_t format[] = {(intptr_t)pack_constant, (intptr_t)zero->data,
                        tensor_count(zero),      b->type,
                        product->matrices,       product->depth,
                        product->columns,        product->conv ? b->shape.dims[1] : 0,
                        product->depthwise};
    packing p = {b, format, sizeof format, weight_bytes(product), pack_constant, product};
    void *packed;
    TRY(weights_pack(of_zero == MODEL_CONSTANT ? context->weights : NULL, context->memory, &p,
                     &packed));
    product->weights = packed;
    return NULL;
}

static tarn_status *prepare_product(prepare_context *context, step *s,
                                    const integer_product *outline) {
    integer_product *product;
    NEW(context->memory, product, 1);
    *product = *outline;
    product->pairs = product->depthwise ? product->depth : ceil_div(product->depth, 2);
    product->row_length =
        round_up(product->depth * (product->depthwise ? product->columns : 1), PANEL_COLUMNS) +
        PANEL_COLUMNS;
    product->panels = ceil_div(product->columns, PANEL_COLUMNS);
    product->blocks = ceil_div(product->rows, BLOCK_ROWS);
    if ((double)product->matrices * (double)product->depth * (double)product->columns >
        MAX_ELEMENTS)
        return declined();
    NEW(context->memory, product->scales, (size_t)line_count(product) + PANEL_COLUMNS);
    NEW(context->memory, product->biases, (size_t)line_count(product) + PANEL_COLUMNS);
    TRY(prepare_weights(context, product));
    s->scratch_bytes =
        product->weight_scratch +
        (size_t)(parallel_threads() * BLOCK_ROWS * product->row_length) * sizeof(int16_t);
    s->unaligned_inputs = UINT32_MAX;
    s->state = product;
    s->run = SIMD(run_integer_product);
    return NULL;
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    if (step_has_empty_input(s))
        return declined();
    integer_product product = {.conv = s->call.params, .operands = product_operands_of(&s->call)};
    const shape *filter = &product.operands.b.data->shape;
    product.depthwise = product.conv->groups == filter->dims[0] && filter->dims[1] == 1;
    product.matrices = product.depthwise ? 1 : product.conv->groups;
    product.rows = tensor_count(product.operands.y.data) / filter->dims[0];
    product.depth = shape_span(filter, 1, filter->rank);
    product.columns = filter->dims[0] / product.matrices;
    step_use_layout(s, LAYOUT_PLAIN);
    product.operands.a.data->layout = product.operands.y.data->layout = LAYOUT_CHANNELS_LAST;
    return prepare_product(context, s, &product);
}

static bool same_for_all_matrices(const tensor *t) {
    return t->shape.rank < 2 || tensor_count(t) == t->shape.dims[t->shape.rank - 1];
}

static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    const matmul_params *p = s->call.params;
    integer_product product = {.matmul = p,
                               .operands = product_operands_of(&s->call),
                               .rows = p->m,
                               .depth = p->k,
                               .columns = p->n};
    if (step_has_empty_input(s) || dtype_is_float(product.operands.a.data->type) ||
        dtype_is_float(product.operands.b.data->type) ||
        dtype_is_float(product.operands.y.data->type) ||
        tensor_count(product.operands.a.scale) > 1 || tensor_count(product.operands.a.zero) > 1 ||
        !same_for_all_matrices(product.operands.b.scale) ||
        !same_for_all_matrices(product.operands.b.zero))
        return declined();
    product.matrices = shape_count(&p->batch);
    if (tensor_count(product.operands.b.data) == p->k * p->n) {
        product.rows *= product.matrices;
        product.matrices = 1;
    }
    return prepare_product(context, s, &product);
}

const kernel SIMD(quantized_product_kernels)[] = {
    {"quantized_conv", prepare_conv, KERNEL_PICKS_LAYOUTS},
    {"quantized_matmul", prepare_matmul},
    {0},
};
