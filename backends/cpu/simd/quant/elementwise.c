/* Arithmetic from bytes to bytes. */
#include "backends/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/product/clamp.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "base/walk.h"
#include "graph/ops/quant/on_bytes.h"

typedef struct byte_pass {
    const call *call;
    walk walk;
    /* A sum is x * factors[0] + y * factors[1], and a product x * y * factors[0]. A lone operand is
     * x * factors[0] / factors[1], as written, since one scale is often a multiple of the other and
     * every tie counts. */
    float factors[2];
    byte_range range;
} byte_pass;

/* Its step is 1, or 0 to read a vector that repeats one element. */
typedef struct byte_operand {
    const uint8_t *data;
    int64_t step;
    int32_t flip, zero;
} byte_operand;

/* In the low bits of 2^23, a byte is a float already. */
INLINE vfloat read_operand(byte_operand o, int64_t i, int64_t n) {
    return (vfloat)(load_bytes(o.data + i * o.step, n) ^ (o.flip | 0x4B000000)) -
           (0x1p23f + (float)o.zero);
}

static void combine(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const byte_pass *p = context;
    const call *c = p->call;
    const byte_function_params *params = c->params;
    const byte_rounder rounder = byte_rounder_of(p->range);
    const float first = p->factors[0], second = p->factors[1];
    for (cursor at = cursor_start(&p->walk, begin, end); at.length; cursor_next(&p->walk, &at)) {
        uint8_t repeated[2][LANES], *out = (uint8_t *)c->out[0].data + at.offset[0];
        byte_operand operands[2];
        for (int k = 0; k < c->inputs; k++) {
            const uint8_t *data = (const uint8_t *)c->in[k].data + at.offset[k + 1];
            int64_t step = walk_step(&p->walk, k + 1);
            int32_t flip = sign_flip(c->in[k].type);
            if (!step)
                memset(repeated[k], *data, LANES);
            operands[k] =
                (byte_operand){step ? data : repeated[k], step, flip, params->in[k].zero + flip};
        }
        const byte_operand x = operands[0], y = operands[c->inputs - 1];
        if (c->inputs == 1)
            QUANTIZE_SPAN(out, at.length, &rounder, read_operand(x, i, n) * first / second)
        else if (params->binary == BINARY_Mul)
            QUANTIZE_SPAN(out, at.length, &rounder,
                          read_operand(x, i, n) * read_operand(y, i, n) * first)
        else
            QUANTIZE_SPAN(
                out, at.length, &rounder,
                vfma(read_operand(x, i, n), vsplat(first), read_operand(y, i, n) * second))
    }
}

static tarn_status *run_pass(step *s) {
    byte_pass *p = s->state;
    p->call = &s->call;
    parallel_for(tensor_count(s->call.out), 2, combine, p);
    return NULL;
}

/* False if in this layout some input would be read with a stride. */
static bool plan_walk(step *s, layout l, byte_pass *p) {
    step_use_layout(s, l);
    p->walk = walk_broadcast(s->call.out, s->call.in, s->call.inputs);
    return walk_step(&p->walk, 1) <= 1 && walk_step(&p->walk, 2) <= 1;
}

static tarn_status *prepare_function(prepare_context *context, step *s) {
    const call *c = &s->call;
    const byte_function_params *params = c->params;
    byte_pass *p;
    NEW(context->memory, p, 1);
    double x = params->in[0].scale, y = params->in[1].scale, out = params->out.scale;
    p->factors[0] = (float)(c->inputs == 1                 ? x
                            : params->binary == BINARY_Mul ? x * y / out
                                                           : x / out);
    p->factors[1] = (float)(c->inputs == 1 ? out : (params->binary == BINARY_Sub ? -y : y) / out);
    clamp_bounds bounds = clamp_bounds_of(&params->activation);
    p->range = byte_range_within(byte_range_of(params->out.type, params->out.zero), bounds.low[0],
                                 bounds.high[0], params->out.scale);
    bool channels_last = false;
    for (int k = 0; k < c->inputs; k++)
        channels_last |= c->in[k].layout == LAYOUT_CHANNELS_LAST &&
                         shape_equal(&c->in[k].shape, &c->out[0].shape);
    if (!channels_last || !plan_walk(s, LAYOUT_CHANNELS_LAST, p))
        plan_walk(s, LAYOUT_PLAIN, p);
    s->in_place_inputs = INPUT(0) | (c->inputs == 2 ? INPUT(1) : 0);
    s->detail = "bytes:elementwise";
    s->state = p;
    s->run = run_pass;
    return NULL;
}

const kernel SIMD(byte_function_kernels)[] = {
    {"byte_function", prepare_function, KERNEL_PICKS_LAYOUTS},
    {0},
};
