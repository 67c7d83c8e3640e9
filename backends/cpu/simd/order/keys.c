#include "backends/cpu/simd/order/keys.h"

#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/copy.h"

enum { BLOCK = 512 };

static void load_block(const ranking *r, const void *x, int64_t count, int32_t *keys) {
    bool real = dtype_is_float(r->type) || !keys_are_exact(r->type);
    if (tarn_dtype_size(r->type) != sizeof *keys) {
        SIMD(convert)(r->type, x, real ? TARN_FLOAT32 : TARN_INT32, keys, count);
        x = keys;
    }
    int32_t flip = r->reversed ? -1 : 0,
            nan_key = r->reversed && !r->nan_wins ? INT32_MIN : INT32_MAX;
    if (r->type == TARN_UINT32)
        flip ^= INT32_MIN;
    FOR_VECTORS(count, {
        vint bits = (vint)vload_lanes((const float *)x + i, n);
        vint v = real ? float_keys(bits, flip, nan_key) : bits ^ flip;
        vstore(keys + i, n == LANES ? (vfloat)v
                                    : vselect(vlane_numbers() < (int32_t)n, (vfloat)v,
                                              (vfloat)((vint){0} + INT32_MIN)));
    });
}

void SIMD(load_keys)(const ranking *r, const void *x, int64_t step, int64_t count, int32_t *keys) {
    int64_t size = (int64_t)tarn_dtype_size(r->type);
    for (int64_t at = 0; at < count; at += BLOCK) {
        uint64_t gathered[BLOCK];
        const void *from = (const char *)x + at * step * size;
        int64_t n = min_i64(BLOCK, count - at);
        if (step != 1)
            gather_elements(gathered, from, (size_t)size, step, n);
        load_block(r, step == 1 ? from : gathered, n, keys + at);
    }
}
