/* Between float32 and bytes, with one scale or one for each position of an axis. */
#include "graph/ops/quant/quantize.h"

#include "backends/backend.h"
#include "backends/cpu/simd/quant/bytes.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

static void quantize_run(const float *x, uint8_t *y, int64_t count, float scale, byte_range range) {
    FOR_VECTORS(count, store_quantized(y + i, vload_lanes(x + i, n) / scale, range, n));
}

INLINE vfloat dequantized(vint bytes, int flip, int zero, float scale) {
    return __builtin_convertvector((bytes ^ flip) - (zero + flip), vfloat) * scale;
}

static void dequantize_run(const uint8_t *x, float *y, int64_t count, float scale, int flip,
                           int zero) {
    FOR_VECTORS(count,
                vstore_lanes(y + i, dequantized(load_bytes(x + i, n), flip, zero, scale), n));
}

static void rescale_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const quantize_params *p = c->params;
    const tensor *x = &c->in[0], *y = &c->out[0];
    while (begin < end) {
        int64_t which = begin / p->inner % p->length;
        int64_t count = min_i64(p->inner - begin % p->inner, end - begin);
        float scale = (float)tensor_real(&c->in[1], which);
        int zero = tensor_present(&c->in[2]) ? (int)tensor_integer(&c->in[2], which) : 0;
        if (x->type == TARN_FLOAT32)
            quantize_run((float *)x->data + begin, (uint8_t *)y->data + begin, count, scale,
                         byte_range_of(y->type, zero));
        else
            dequantize_run((uint8_t *)x->data + begin, (float *)y->data + begin, count, scale,
                           sign_flip(x->type), zero);
        begin += count;
    }
}

static tarn_status *run_rescale(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 1, rescale_range, &s->call);
    return NULL;
}

static tarn_status *prepare_rescale(step *s, const tensor *real, const tensor *bytes) {
    const quantize_params *p = s->call.params;
    if (real->type != TARN_FLOAT32 || !dtype_in(bytes->type, TYPES_BYTE) || p->block_size)
        return declined();
    step_use_layout(s, tensor_count(&s->call.in[1]) == 1 ? s->call.in[0].layout : LAYOUT_PLAIN);
    s->unaligned_inputs = INPUT(1) | INPUT(2);
    s->run = run_rescale;
    return NULL;
}

static tarn_status *prepare_quantize(prepare_context *context, step *s) {
    (void)context;
    if (((const quantize_params *)s->call.params)->precision != TARN_FLOAT32)
        return declined();
    return prepare_rescale(s, &s->call.in[0], &s->call.out[0]);
}

static tarn_status *prepare_dequantize(prepare_context *context, step *s) {
    (void)context;
    return prepare_rescale(s, &s->call.out[0], &s->call.in[0]);
}

static tarn_status *run_dynamic(step *s) {
    const float *x = s->call.in[0].data;
    int64_t count = tensor_count(&s->call.in[0]);
    vfloat lows = {0}, highs = {0};
    FOR_VECTORS(count, {
        vfloat v = vload_lanes(x + i, n);
        lows = vmin(v, lows);
        highs = vmax(v, highs);
    });
    float least = 0, most = 0;
    for (int lane = 0; lane < LANES; lane++) {
        least = fminf(least, lows[lane]);
        most = fmaxf(most, highs[lane]);
    }
    byte_quantization q = choose_quantization(least, most, s->call.out);
    quantize_run(x, s->call.out[0].data, count, q.scale, byte_range_of(TARN_UINT8, (int)q.zero));
    return NULL;
}

const kernel SIMD(quantize_kernels)[] = {
    {"QuantizeLinear", prepare_quantize, KERNEL_PICKS_LAYOUTS},
    {"DequantizeLinear", prepare_dequantize, KERNEL_PICKS_LAYOUTS},
    {"DynamicQuantizeLinear", .run = run_dynamic},
    {0},
};
