/* The sums of 8-bit products, for CPUs with AMX. */
#include "backends/cpu/onednn/primitive.h"
#include "backends/cpu/support/byte_multiplier.h"
#include "backends/cpu/support/cpu.h"
#include "graph/ops/nn/conv.h"

static tarn_status *run_multiplier(const byte_multiplier *m, const void *rows, const void *weights,
                                   void *sums, void *scratch) {
    return primitive_run(m->state, (operands){rows, weights, .target = sums, scratch});
}

/* In the emulated build, oneDNN's reference code stands in for those instructions. */
#ifdef TARN_EMULATE_AVX512
enum { EMULATED = true };
#else
enum { EMULATED = false };
#endif

/* oneDNN may have been told to use less than the CPU has. */
static bool uses(const prepare_context *context, cpu_features feature, dnnl_cpu_isa_t isa) {
    return context->cpu->features & feature &&
           (EMULATED || (dnnl_get_effective_cpu_isa() & isa) == isa);
}

static tarn_status *prepare_multiplier(prepare_context *context, byte_multiplier *m) {
    region *r = context->memory;
    if (m->panel_width != 16 && m->panel_width != 64)
        return declined();
    dnnl_memory_desc_t source, weights, target;
    dnnl_primitive_attr_t attributes;
    TRY(onednn_format(r, TARN_UINT8, &(shape){2, {m->rows, m->depth}}, (dnnl_dims_t){m->depth, 1},
                      &source));
    TRY(onednn_tagged_format(r, TARN_INT8, &(shape){2, {m->depth, m->columns}},
                             m->panel_width == 16 ? dnnl_BA16a16b4a : dnnl_BA16a64b4a, &weights));
    TRY(onednn_format(r, TARN_INT32, &(shape){2, {m->rows, m->columns}},
                      (dnnl_dims_t){m->columns, 1}, &target));
    TRY(onednn_attributes(r, NULL, &attributes));
    primitive *p;
    NEW(r, p, 1);
    p->allows_reference = EMULATED;
    TRY(primitive_create(r, p,
                         dnnl_matmul_primitive_desc_create(&p->choice, onednn_engine(), source,
                                                           weights, NULL, target, attributes)));
    m->run = run_multiplier;
    m->state = p;
    m->scratch_bytes = p->scratch_bytes;
    m->name = p->name;
    return NULL;
}

static tarn_status *prepare_product(prepare_context *context, step *s) {
    /* Without VNNI its sums saturate. */
    bool is_exact = uses(context, CPU(AVX512_VNNI), dnnl_cpu_isa_avx512_core_vnni) ||
                    uses(context, CPU(AVX_VNNI), dnnl_cpu_isa_avx2_vnni);
    bool has_tiles = uses(context, CPU(AMX_INT8), dnnl_cpu_isa_avx512_core_amx);
    bool is_grouped = op_has_engine(s->call.op, "quantized_conv") &&
                      ((const conv_params *)s->call.params)->groups > 1;
    if (is_grouped || !is_exact || (!has_tiles && context->kernels != TARN_KERNELS_ONEDNN))
        return declined();
    return context->cpu->simd->prepare_with_multiplier(
        context, s, &(byte_multiplier){.prepare = prepare_multiplier});
}

const kernel onednn_byte_kernels[] = {
    {"quantized_conv", prepare_product, KERNEL_PICKS_LAYOUTS | KERNEL_ROUNDS_SIZES,
     PRIORITY_NARROWEST},
    {"quantized_matmul", prepare_product, KERNEL_ROUNDS_SIZES, PRIORITY_SPECIAL},
    {0},
};
