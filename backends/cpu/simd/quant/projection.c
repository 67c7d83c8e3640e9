/* backends/cpu/support/byte_projection.h, for constant weights. */
#include "backends/cpu/simd/quant/one_row.h"
#include "backends/cpu/simd/quant/product.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"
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

/* The usual step of a sequence. Its panels are so shallow that a rule for each would take as long
 * as its sums. The columns must share one zero point. */
static void project_row(const byte_product *p, const tensor *scales, float *y) {
    const output_rule *rule = &p->rule;
    byte_matrix m = packed_matrix(&p->form, p->weights, 0);
    byte_rows rows = SIMD(find_rows)(p, 0, 0, 1, true, p->scratch + p->parts[ROW_BYTES]);
    one_row row = {p->dot, rows.data, form_steps(&p->form),
                   (uint32_t *)(p->scratch + p->parts[ROW_WORDS])};
    SIMD(prepare_one_row)(&row);
    int32_t row_sum;
    SIMD(sum_each_row)(p, &rows, &row_sum);
    uint32_t a_zero = (uint32_t)rows.zero;
    uint32_t offset = (uint32_t)(rule->b_zero - m.facts->centre) *
                      ((uint32_t)row_sum - a_zero * (uint32_t)p->form.channels);
    panel_row *sums = (panel_row *)(p->scratch + p->parts[PANEL_SUMS]);
    for (int64_t first = 0, panels = form_panels(&p->form); first < panels; first += SUMMED_ROWS) {
        SIMD(sum_one_row)(&row, &m, first, min_i64(SUMMED_ROWS, panels - first), sums);
        int64_t column = first * PANEL_WIDTH;
        const int32_t *raw = (const int32_t *)sums,
                      *weights = (const int32_t *)(m.column_sums + first);
        FOR_VECTORS(min_i64(SUMMED_ROWS * PANEL_WIDTH, p->form.columns - column), {
            vuint sum = (vuint)vload(raw + i) - (vuint)vload(weights + i) * a_zero - offset;
            vfloat scale = rule->has_b_scales
                               ? vload_lanes((const float *)scales->data + column + i, n)
                               : vsplat(rule->b_scale);
            vstore_lanes(y + column + i, vto_float((vint)sum) * (rule->a_scale * scale), n);
        });
    }
}

static bool are_all_equal(const tensor *bytes) {
    const char *data = bytes->data;
    return !memcmp(data, data + 1, (size_t)tensor_count(bytes) - 1);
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
    enum { WEIGHTS_FOR_A_TEAM = 1 << 21 };
    if (p->rows == 1 && count * product.form.columns < WEIGHTS_FOR_A_TEAM && are_all_equal(&zeros))
        project_row(&product, &scales, p->y);
    else
        SIMD(multiply_bytes)(&product);
}
