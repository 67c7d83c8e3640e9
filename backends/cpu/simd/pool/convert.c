/* Widens a tile to float, and narrows the results. */
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/pool/combine.h"

typedef uint8_t quarters __attribute__((vector_size(LANES)));

INLINE vfloat widen_vector(tarn_dtype type, const char *from) {
    if (dtype_in(type, TYPES_HALF))
        return load_halves(type, from, LANES);
    vint wide;
    UNROLLED for (int i = 0; i < LANES; i++) wide[i] =
        type == TARN_INT8 ? (int8_t)from[i] : (uint8_t)from[i];
    return __builtin_convertvector(wide, vfloat);
}

INLINE void narrow_vector(tarn_dtype type, vfloat v, char *to) {
    if (dtype_in(type, TYPES_HALF)) {
        store_halves(type, to, v, LANES);
    } else {
        /* A window with no taps gives -inf. */
        v = vmax(v, vsplat(type == TARN_INT8 ? INT8_MIN : 0));
        halves h = __builtin_convertvector(__builtin_convertvector(v, vint), halves);
        quarters q = __builtin_convertvector(h, quarters);
        memcpy(to, &q, sizeof q);
    }
}

/* The floats are scratch with a margin, so only the narrow side needs care at its end. */
INLINE void convert(tarn_dtype type, bool widens, char *narrow, float *wide, int64_t count) {
    int64_t size = type == TARN_FLOAT16 || type == TARN_BFLOAT16 ? 2 : 1, i = 0;
    for (; i + LANES <= count; i += LANES) {
        if (widens)
            vstore(wide + i, widen_vector(type, narrow + i * size));
        else
            narrow_vector(type, vload(wide + i), narrow + i * size);
    }
    char rest[sizeof(halves)] = {0};
    size_t rest_bytes = (size_t)((count - i) * size);
    if (widens) {
        memcpy(rest, narrow + i * size, rest_bytes);
        vstore(wide + i, widen_vector(type, rest));
    } else {
        narrow_vector(type, vload(wide + i), rest);
        memcpy(narrow + i * size, rest, rest_bytes);
    }
}

INLINE void convert_any(tarn_dtype type, bool widens, char *narrow, float *wide, int64_t count) {
    if (type == TARN_FLOAT16)
        convert(TARN_FLOAT16, widens, narrow, wide, count);
    else if (type == TARN_BFLOAT16)
        convert(TARN_BFLOAT16, widens, narrow, wide, count);
    else if (type == TARN_INT8)
        convert(TARN_INT8, widens, narrow, wide, count);
    else
        convert(TARN_UINT8, widens, narrow, wide, count);
}

void SIMD(pool_widen)(tarn_dtype type, const void *from, float *to, int64_t count) {
    convert_any(type, true, (char *)from, to, count);
}

void SIMD(pool_narrow)(tarn_dtype type, const float *from, void *to, int64_t count) {
    convert_any(type, false, to, (float *)from, count);
}
