/* Describes an 8-bit convolution or matrix product as a byte_product. */
#include "backends/cpu/simd/product/costs.h"
#include "backends/cpu/simd/quant/ranges.h"
#include "base/parallel.h"

void SIMD(lay_out_product)(const cpu_description *cpu, byte_product *p) {
    int64_t steps = form_steps(&p->form);
    p->dot = best_byte_dot(cpu);
    p->has_octets = p->dot == DOT_QUADS && cpu->features & CPU(NEON_I8MM);
    int64_t shares = p->conv ? SIMD(pixel_shares)(p->rows, 4 * steps, p->form.columns) : 1;
    p->block = SIMD(block_height)(cpu, p->rows, steps, shares);
    p->blocks = ceil_div(p->rows, p->block);
    int64_t widened_steps = p->dot == DOT_QUADS ? 0 : 2 * steps;
    const int64_t bytes[PRODUCT_PARTS] = {
        [ROW_BYTES] = rows_room(&p->form, p->block),
        [ROW_WORDS] = p->block * widened_steps * 4,
        [ROW_RANGES] = p->dot == DOT_PAIRS ? ranges_room(steps, p->block) : 0,
        [RISKY_STEPS] = 4 * steps,
        [ROW_SUMS] = p->block * 4,
        [PANEL_COPY] = widened_steps * (int64_t)sizeof(panel_row),
        [PANEL_SUMS] = SUMMED_ROWS * sizeof(panel_row),
    };
    p->thread_bytes = 0;
    for (int part = 0; part < PRODUCT_PARTS; part++) {
        p->parts[part] = p->thread_bytes;
        p->thread_bytes += (size_t)round_up(bytes[part], MEMORY_ALIGNMENT);
    }
}

static tarn_status *describe_conv(prepare_context *context, step *s, const product_operands *o,
                                  byte_product *p) {
    const shape *filter = &o->b.data->shape;
    int64_t taps = shape_span(filter, 2, filter->rank), channels = filter->dims[1];
    p->conv = s->call.params;
    p->matrices = p->conv->groups;
    p->rows = tensor_count(o->y.data) / filter->dims[0];
    p->form = (byte_form){.count = p->matrices,
                          taps,
                          channels,
                          filter->dims[0] / p->matrices,
                          1,
                          taps,
                          taps * channels};
    use_channels_last(s, o);
    for (int a = 0; a < p->conv->window.rank; a++) {
        if (!window_is_identity(&p->conv->window.axes[a]))
            return patches_plan(context->memory, p->conv, channels * p->matrices, &p->patches);
    }
    return NULL;
}

static bool same_for_all_matrices(const tensor *t) {
    return t->shape.rank < 2 || tensor_count(t) == t->shape.dims[t->shape.rank - 1];
}

static tarn_status *describe_matmul(const matmul_params *m, const product_operands *o,
                                    byte_product *p) {
    if (dtype_is_float(o->a.data->type) || dtype_is_float(o->b.data->type) ||
        dtype_in(o->y.data->type, TYPES_FLOAT8) || tensor_count(o->a.scale) > 1 ||
        tensor_count(o->a.zero) > 1 || !same_for_all_matrices(o->b.scale) ||
        !same_for_all_matrices(o->b.zero))
        return declined();
    p->form = (byte_form){
        .count = tensor_count(o->b.data) / (m->k * m->n), 1, m->k, m->n, 0, m->b.row, m->b.column};
    p->matmul = p->form.count > 1 ? m : NULL;
    p->matrices = p->matmul ? shape_count(&m->batch) : 1;
    p->rows = shape_count(&m->batch) * m->m / p->matrices;
    return NULL;
}

tarn_status *SIMD(describe_product)(prepare_context *context, step *s, byte_product *p) {
    product_operands o = product_operands_of(&s->call);
    if (step_has_empty_input(s))
        return declined();
    TRY(op_has_engine(s->call.op, "quantized_conv") ? describe_conv(context, s, &o, p)
                                                    : describe_matmul(s->call.params, &o, p));
    bool knows_zero = !tensor_present(o.b.zero) || o.b.zero->constancy != VARIABLE;
    p->form.type = o.b.data->type;
    p->form.zero = knows_zero ? (int64_t)per_filter(o.b.zero, 0) : 128 - sign_flip(o.b.data->type);
    s->in_place_inputs = call_residual_input(&s->call);
    if (o.b.data->constancy == VARIABLE)
        return NULL;
    s->packed_inputs = INPUT(o.b.data - s->call.in);
    return SIMD(pack_constant_bytes)(context, o.b.data, &p->form, &p->weights);
}

void SIMD(bind_product)(const step *s, byte_product *p) {
    product_operands o = product_operands_of(&s->call);
    p->rule = SIMD(output_rule_of)(&o, p->form.columns * (p->conv ? p->matrices : 1));
    p->scratch = s->scratch;
}

static tarn_status *run_product(step *s) {
    byte_product *p = s->state;
    SIMD(bind_product)(s, p);
    if (!s->packed_inputs) {
        void *packed = p->scratch + (size_t)parallel_threads() * p->thread_bytes;
        SIMD(pack_bytes)(&p->form, p->rule.operands.b.data->data, packed);
        p->weights = packed;
    }
    SIMD(multiply_bytes)(p);
    return NULL;
}

static tarn_status *prepare_product(prepare_context *context, step *s) {
    byte_product *p;
    NEW(context->memory, p, 1);
    TRY(SIMD(describe_product)(context, s, p));
    SIMD(lay_out_product)(context->cpu, p);
    s->scratch_bytes = (size_t)parallel_threads() * p->thread_bytes +
                       (size_t)(p->weights ? 0 : p->form.count * packed_matrix_bytes(&p->form));
    s->detail = p->dot == DOT_QUADS ? "bytes:dot" : "bytes";
    s->state = p;
    s->run = run_product;
    return NULL;
}

static tarn_status *prepare_special_conv(prepare_context *context, step *s) {
    const shape *filter = &product_operands_of(&s->call).b.data->shape;
    return (filter->dims[1] == 1 ? SIMD(prepare_byte_depthwise)
                                 : SIMD(prepare_byte_winograd))(context, s);
}

const kernel SIMD(quantized_product_kernels)[] = {
    {"quantized_conv", prepare_special_conv, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"quantized_conv", prepare_product, KERNEL_PICKS_LAYOUTS},
    {"quantized_matmul", prepare_product},
    {0},
};
