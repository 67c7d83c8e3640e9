/* Between float32 and integers of 8 or 16 bits, with one scale or one for each position of an axis.
 */
#include "graph/ops/quant/quantize.h"

#include "backends/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/routines.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

#include <stdatomic.h>

#define TYPES_SHORT (TYPE(INT16) | TYPE(UINT16))

static void quantize_run(const float *x, uint8_t *y, int64_t count, float scale, byte_range range) {
    const byte_rounder rounder = byte_rounder_of(range);
    QUANTIZE_SPAN(y, count, &rounder, vload_lanes(x + i, n) / scale)
}

INLINE vfloat dequantized(vint bytes, int flip, int zero, float scale) {
    return __builtin_convertvector((bytes ^ flip) - (zero + flip), vfloat) * scale;
}

static void dequantize_run(const uint8_t *x, float *y, int64_t count, float scale, int flip,
                           int zero) {
    FOR_VECTORS(count,
                vstore_lanes(y + i, dequantized(load_bytes(x + i, n), flip, zero, scale), n));
}

/* Flipping the top bit makes an int16 the uint16 that is 32768 more. */
static void quantize_shorts(const float *x, uint16_t *y, int64_t count, float scale, int flip,
                            int zero) {
    float lowest = (float)(-flip - zero), highest = lowest + UINT16_MAX;
    VECTORISED(float, uint16_t) for (int64_t i = 0; i < count; i++) {
        float scaled = x[i] / scale, raised = scaled > lowest ? scaled : lowest;
        /* The sum's low bits are the rounded number's. */
        float sum = (raised < highest ? raised : highest) + 0x1.8p23f;
        uint32_t bits;
        memcpy(&bits, &sum, sizeof bits);
        y[i] = (uint16_t)((uint16_t)bits + zero);
    }
}

static void dequantize_shorts(const uint16_t *x, float *y, int64_t count, float scale, int flip,
                              int zero) {
    VECTORISED(uint16_t, float)
    for (int64_t i = 0; i < count; i++)
        y[i] = (float)((uint16_t)(x[i] ^ flip) - (zero + flip)) * scale;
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
        int flip = x->type == TARN_INT16 || y->type == TARN_INT16 ? 0x8000 : 0;
        if (dtype_in(y->type, TYPES_SHORT))
            quantize_shorts((float *)x->data + begin, (uint16_t *)y->data + begin, count, scale,
                            flip, zero);
        else if (dtype_in(x->type, TYPES_SHORT))
            dequantize_shorts((uint16_t *)x->data + begin, (float *)y->data + begin, count, scale,
                              flip, zero);
        else if (x->type == TARN_FLOAT32)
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

static tarn_status *prepare_rescale(step *s, const tensor *real, const tensor *whole) {
    const quantize_params *p = s->call.params;
    if (real->type != TARN_FLOAT32 || !dtype_in(whole->type, TYPES_BYTE | TYPES_SHORT) ||
        p->block_size || (p->inner < 2 * VECTOR_BYTES && p->length > 1))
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

typedef struct dynamic_job {
    const float *x;
    uint8_t *y;
    _Atomic float extremes[2]; /* the largest number, and the largest of their negatives */
    byte_quantization chosen;
} dynamic_job;

static void raise_to(_Atomic float *most, vfloat v) {
    for (int lane = 1; lane < LANES; lane++)
        v[0] = v[lane] > v[0] ? v[lane] : v[0];
    float seen = atomic_load(most);
    while (seen < v[0] && !atomic_compare_exchange_weak(most, &seen, v[0]))
        continue;
}

static void find_extremes(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    dynamic_job *job = context;
    const float *x = job->x + begin;
    /* Each pair takes turns, to hide the latency of a comparison. */
    vfloat lows = {0}, highs = {0}, other_lows = {0}, other_highs = {0};
    FOR_VECTORS(end - begin, {
        vfloat v = vload_lanes(x + i, n), low = vmin(v, lows), high = vmax(v, highs);
        lows = other_lows, highs = other_highs;
        other_lows = low, other_highs = high;
    });
    raise_to(&job->extremes[0], vmax(highs, other_highs));
    raise_to(&job->extremes[1], -vmin(lows, other_lows));
}

static void quantize_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const dynamic_job *job = context;
    quantize_run(job->x + begin, job->y + begin, end - begin, job->chosen.scale,
                 byte_range_of(TARN_UINT8, (int)job->chosen.zero));
}

void SIMD(quantize_dynamically)(const float *x, int64_t count, const tensor *out) {
    dynamic_job job = {x, out[0].data};
    parallel_for(count, 1, find_extremes, &job);
    job.chosen = choose_quantization(-job.extremes[1], job.extremes[0], out);
    parallel_for(count, 2, quantize_range, &job);
}

static tarn_status *run_dynamic(step *s) {
    SIMD(quantize_dynamically)(s->call.in[0].data, tensor_count(&s->call.in[0]), s->call.out);
    return NULL;
}

static tarn_status *prepare_dynamic(prepare_context *context, step *s) {
    (void)context;
    s->call.out[0].layout = s->call.in[0].layout;
    s->run = run_dynamic;
    return NULL;
}

const kernel SIMD(quantize_kernels)[] = {
    {"QuantizeLinear", prepare_quantize, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"DequantizeLinear", prepare_dequantize, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"DynamicQuantizeLinear", prepare_dynamic, KERNEL_PICKS_LAYOUTS},
    {0},
};
