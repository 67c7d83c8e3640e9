/* QuantizeLinear and DequantizeLinear between floats and any integers, with scales of any layout.
 * The scales and zero points of a block of elements are first spread out beside them. */
#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/quantization.h"
#include "base/parallel.h"
#include "graph/ops/quant/quantize.h"

enum { BLOCK = 1024 };

typedef struct rescaler {
    const call *call;
    conversion inputs[3], output; /* to float32, and from it */
} rescaler;

/* An integer of under 8 bits lies in the low bits of a byte. */
static void load_floats(const rescaler *r, int input, int64_t offset, float *to, int64_t count) {
    const tensor *t = &r->call->in[input];
    if (!dtype_in(t->type, TYPES_SMALL_INTEGER)) {
        SIMD(run_conversion)(&r->inputs[input], tensor_at(t, offset), to, count);
        return;
    }
    const uint8_t *from = (const uint8_t *)t->data + offset;
    int lowest = quantized_lowest(t->type), mask = (1 << dtype_bits(t->type)) - 1;
    VECTORISED(uint8_t, float)
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)(((from[i] - lowest) & mask) + lowest);
}

/* What an input holds for the elements [at, at + count). It may write a vector past them. */
static void spread(const rescaler *r, int input, int64_t at, int64_t count, float *to) {
    const quantize_params *p = r->call->params;
    const tensor *t = &r->call->in[input];
    const int64_t *strides = p->scale_strides;
    int64_t i = at % p->inner, a = at / p->inner % p->length, o = at / p->inner / p->length;
    int64_t block = a / p->block, within = a % p->block;
    for (int64_t run; count; count -= run, to += run) {
        int64_t first = o * strides[0] + block * strides[1] + i * strides[2];
        bool varies = p->inner > 1 ? strides[2] : p->block == 1 && strides[1];
        run = min_i64(count, p->inner > 1 ? p->inner - i
                             : varies     ? p->length - a
                                          : min_i64(p->length - a, p->block - within));
        if (varies) {
            load_floats(r, input, first, to, run);
        } else {
            vfloat each = vsplat((float)tensor_real(t, first));
            for (int64_t k = 0; k < run; k += LANES)
                vstore(to + k, each);
        }
        /* A run that ends early is the last. */
        int64_t rows = p->inner > 1 ? 1 : run;
        i = 0;
        a += rows;
        within += rows;
        if (within >= p->block)
            block++, within = 0;
        if (a == p->length)
            o++, a = block = within = 0;
    }
}

/* Gives whole numbers. NaN becomes the lowest. */
static void quantize(const float *x, const float *scales, const float *zeros, tarn_dtype type,
                     float *y, int64_t count) {
    vfloat lowest = vsplat((float)quantized_lowest(type)),
           highest = vsplat((float)quantized_highest(type));
    FOR_VECTORS(count, {
        vfloat whole = vload_lanes(x + i, n) / vload(scales + i) + 0x1.8p23f - 0x1.8p23f;
        vstore(y + i, vmin(vmax(whole + vload(zeros + i), lowest), highest));
    });
}

static void rescale_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const rescaler *r = context;
    const call *c = r->call;
    const tensor *y = c->out;
    float room[BLOCK], scales[BLOCK + LANES] = {0}, zeros[BLOCK + LANES] = {0};
    for (int64_t at = begin; at < end; at += BLOCK) {
        int64_t count = min_i64(BLOCK, end - at);
        const float *x = c->in->type == TARN_FLOAT32 ? (const float *)c->in->data + at : room;
        float *result = y->type == TARN_FLOAT32 ? (float *)y->data + at : room;
        if (x == room)
            load_floats(r, 0, at, room, count);
        for (int k = 1; k <= 2 && (at == begin || tensor_count(&c->in[1]) > 1); k++) {
            if (tensor_present(&c->in[k]))
                spread(r, k, at, count, k == 1 ? scales : zeros);
        }
        if (dtype_is_float(y->type))
            FOR_VECTORS(count,
                        vstore_lanes(result + i,
                                     (vload_lanes(x + i, n) - vload(zeros + i)) * vload(scales + i),
                                     n));
        else
            quantize(x, scales, zeros, y->type, result, count);
        if (result == room)
            SIMD(run_conversion)(&r->output, room, tensor_at(y, at), count);
        if (dtype_in(y->type, TYPES_SMALL_INTEGER)) {
            uint8_t *out = (uint8_t *)y->data + at,
                    mask = (uint8_t)((1 << dtype_bits(y->type)) - 1);
            VECTORISED(uint8_t, uint8_t) for (int64_t i = 0; i < count; i++) out[i] &= mask;
        }
    }
}

static tarn_status *run_rescale(step *s) {
    rescaler *r = s->state;
    r->call = &s->call;
    parallel_for(tensor_count(s->call.out), 3, rescale_range, r);
    return NULL;
}

static tarn_status *prepare_rescale(prepare_context *context, step *s) {
    const call *c = &s->call;
    bool quantizes = op_has_engine(c->op, "QuantizeLinear");
    const tensor *real = quantizes ? c->in : c->out, *whole = quantizes ? c->out : c->in;
    /* float32 cannot hold the difference between an int32 and its zero point. */
    bool is_exact = whole->type != TARN_INT32 || !tensor_present(&c->in[2]) ||
                    (c->in[2].constancy != VARIABLE && tensor_count(&c->in[2]) == 1 &&
                     !tensor_integer(&c->in[2], 0));
    if (!dtype_in(real->type, TYPES_FLOAT) || dtype_is_float(whole->type) ||
        !dtype_in(c->in[1].type, TYPES_FLOAT) || !is_exact ||
        (quantizes && ((const quantize_params *)c->params)->precision != TARN_FLOAT32))
        return declined();
    step_use_layout(s, tensor_count(&c->in[1]) == 1 ? c->in[0].layout : LAYOUT_PLAIN);
    rescaler *r;
    NEW(context->memory, r, 1);
    for (int i = 0; i <= 2; i++) {
        if (dtype_in(c->in[i].type, TYPES_NUMBER))
            r->inputs[i] = SIMD(plan_conversion)(c->in[i].type, TARN_FLOAT32);
    }
    r->output = SIMD(plan_conversion)(
        TARN_FLOAT32, dtype_in(c->out->type, TYPES_NUMBER) ? c->out->type : TARN_INT8);
    s->state = r;
    s->run = run_rescale;
    return NULL;
}

const kernel SIMD(rescale_kernels)[] = {
    {"QuantizeLinear", prepare_rescale, KERNEL_PICKS_LAYOUTS},
    {"DequantizeLinear", prepare_rescale, KERNEL_PICKS_LAYOUTS},
    {0},
};
