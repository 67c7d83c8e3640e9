/* QuantizeLinear and DequantizeLinear between floats and any integers, with scales of any layout.
 * The scales and zero points of a block of elements are first spread out beside them. */
#include "backends/backend.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/quantization.h"
#include "base/parallel.h"
#include "graph/ops/quant/quantize.h"

enum { BLOCK = 512 };

/* An integer of under 8 bits lies in the low bits of a byte. */
static void load_floats(const tensor *t, int64_t offset, float *to, int64_t count) {
    bool is_small = dtype_in(t->type, TYPES_SMALL_INTEGER);
    if (!is_small) {
        SIMD(convert)(t->type, tensor_at(t, offset), TARN_FLOAT32, to, count);
        return;
    }
    const uint8_t *from = (const uint8_t *)t->data + offset;
    int lowest = quantized_lowest(t->type), mask = (1 << dtype_bits(t->type)) - 1;
    VECTORISED(uint8_t, float)
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)(((from[i] - lowest) & mask) + lowest);
}

/* What `t` holds for the elements [at, at + count). It may write a vector past them. */
static void spread(const quantize_params *p, const tensor *t, int64_t at, int64_t count,
                   float *to) {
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
            load_floats(t, first, to, run);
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

static void rescale_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *y = c->out;
    bool quantizes = !dtype_is_float(y->type), is_small = dtype_in(y->type, TYPES_SMALL_INTEGER);
    float lowest = quantizes ? (float)quantized_lowest(y->type) : 0,
          highest = quantizes ? (float)quantized_highest(y->type) : 0;
    float x[BLOCK] = {0}, scales[BLOCK + LANES] = {0}, zeros[BLOCK + LANES] = {0};
    for (int64_t at = begin; at < end; at += BLOCK) {
        int64_t count = min_i64(BLOCK, end - at);
        load_floats(c->in, at, x, count);
        for (int k = 1; k <= 2 && (at == begin || tensor_count(&c->in[1]) > 1); k++) {
            if (tensor_present(&c->in[k]))
                spread(c->params, &c->in[k], at, count, k == 1 ? scales : zeros);
        }
        for (int64_t i = 0; i < count; i += LANES) {
            vfloat v = vload(x + i), scale = vload(scales + i), zero = vload(zeros + i);
            /* NaN becomes the lowest value. */
            vstore(x + i, quantizes
                              ? vmin(vmax(v / scale + 0x1.8p23f - 0x1.8p23f + zero, vsplat(lowest)),
                                     vsplat(highest))
                              : (v - zero) * scale);
        }
        uint8_t *out = (uint8_t *)tensor_at(y, at), mask = (uint8_t)(highest - lowest);
        SIMD(convert)(TARN_FLOAT32, x, is_small ? TARN_INT8 : y->type, out, count);
        for (int64_t i = 0; i < count && is_small; i++)
            out[i] &= mask;
    }
}

static tarn_status *run_rescale(step *s) {
    parallel_for(tensor_count(s->call.out), 3, rescale_range, &s->call);
    return NULL;
}

static tarn_status *prepare_rescale(prepare_context *context, step *s) {
    (void)context;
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
    s->run = run_rescale;
    return NULL;
}

const kernel SIMD(rescale_kernels)[] = {
    {"QuantizeLinear", prepare_rescale, KERNEL_PICKS_LAYOUTS},
    {"DequantizeLinear", prepare_rescale, KERNEL_PICKS_LAYOUTS},
    {0},
};
