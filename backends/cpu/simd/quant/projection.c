/* backends/cpu/support/byte_projection.h, for constant weights. */
#include "backends/cpu/simd/quant/product.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/support/byte_projection.h"
#include "base/parallel.h"

tarn_status *SIMD(prepare_projection)(prepare_context *context, byte_projection *p,
                                      size_t *scratch_bytes) {
    const int64_t *dims = p->weights->shape.dims;
    int64_t zero = p->zeros->constancy == VARIABLE ? 0 : tensor_integer(p->zeros, 0);
    byte_product *product;
    NEW(context->memory, product, 1);
    *product = (byte_product){
        {p->weights->type, zero, dims[0], 1, dims[1], dims[2], 0, dims[2], 1}, 1, p->rows};
    SIMD(lay_out_product)(context->cpu, product);
    *scratch_bytes += (size_t)parallel_threads() * product->thread_bytes;
    p->fast = product;
    return SIMD(pack_constant_bytes)(context, p->weights, &product->form, &product->weights);
}

void SIMD(project)(const byte_projection *p) {
    static const tensor none;
    byte_product product = *(const byte_product *)p->fast;
    int64_t count = p->rows * product.form.channels;
    float scale;
    uint8_t zero;
    tensor a[] = {{TARN_UINT8, .shape = {1, {count}}, .data = p->scratch},
                  {TARN_FLOAT32, .data = &scale},
                  {TARN_UINT8, .data = &zero}};
    SIMD(quantize_dynamically)(p->x, count, a);
    tensor b = *p->weights, scales = own_direction(p, p->scales),
           zeros = own_direction(p, p->zeros);
    tensor y = {TARN_FLOAT32, .data = p->y};
    product_operands operands = {
        {a, a + 1, a + 2},   {&b, &scales, &zeros}, {&y, &none, &none}, &none, &none, &none,
        &(unary){UNARY_None}};
    product.rule = SIMD(output_rule_of)(&operands, product.form.columns);
    product.weights = packed_matrix(&product.form, product.weights, p->way).panels;
    product.scratch = (char *)p->scratch + round_up(count, MEMORY_ALIGNMENT);
    SIMD(multiply_bytes)(&product);
}
