/* Cast between float32 and the 16-bit floats. */
#include "backends/backend.h"
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

INLINE void convert(tarn_dtype type, bool widens, char *narrow, float *wide, int64_t count) {
    FOR_VECTORS(count, {
        if (widens)
            vstore_lanes(wide + i, load_halves(type, narrow + 2 * i, n), n);
        else
            store_halves(type, narrow + 2 * i, vload_lanes(wide + i, n), n);
    });
}

INLINE void convert_either(tarn_dtype type, bool widens, void *narrow, float *wide, int64_t count) {
    if (type == TARN_FLOAT16)
        convert(TARN_FLOAT16, widens, narrow, wide, count);
    else
        convert(TARN_BFLOAT16, widens, narrow, wide, count);
}

void SIMD(widen_halves)(tarn_dtype type, const void *from, float *to, int64_t count) {
    convert_either(type, true, (void *)from, to, count);
}

static void cast_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *x = &c->in[0], *y = &c->out[0];
    if (y->type == TARN_FLOAT32)
        SIMD(widen_halves)(x->type, tensor_at(x, begin), (float *)y->data + begin, end - begin);
    else
        convert_either(y->type, false, tensor_at(y, begin), (float *)x->data + begin, end - begin);
}

static tarn_status *run_cast(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 1, cast_range, &s->call);
    return NULL;
}

static bool is_widening(const tensor *from, const tensor *to) {
    return dtype_in(from->type, TYPES_HALF) && to->type == TARN_FLOAT32;
}

static tarn_status *prepare_cast(prepare_context *context, step *s) {
    (void)context;
    tensor *x = &s->call.in[0], *y = &s->call.out[0];
    if (!is_widening(x, y) && !is_widening(y, x))
        return declined();
    y->layout = x->layout;
    s->detail = "cast:halves";
    s->run = run_cast;
    return NULL;
}

const kernel SIMD(cast_kernels)[] = {
    {"cast", prepare_cast, KERNEL_PICKS_LAYOUTS, PRIORITY_NARROWEST},
    {0},
};
