/* Widens a tile to float, and narrows the results. */
#include "backends/cpu/simd/pool/combine.h"

typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(LANES * 2)));
typedef uint8_t quarters __attribute__((vector_size(LANES)));

INLINE vfloat from_float16(halves h) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)h);
#elif defined(__AVX2__)
    return _mm256_cvtph_ps((__m128i)h);
#else
    vuint bits = __builtin_convertvector(h, vuint), magnitude = (bits & 0x7FFF) << 13;
    /* Scaling corrects the exponent's bias, and normalises a subnormal. */
    vuint scaled = (vuint)((vfloat)magnitude * 0x1p112f);
    vuint not_finite = (vuint)((vint)magnitude >= 0x0F800000) & 0x7F800000;
    return (vfloat)(scaled | not_finite | (bits & 0x8000) << 16);
#endif
}

/* Drops the low `shift` bits, rounding to nearest even. */
INLINE vuint round_off(vuint bits, int shift) {
    return (bits + ((1u << (shift - 1)) - 1) + (bits >> shift & 1)) >> shift;
}

INLINE halves to_float16(vfloat v) {
#ifdef __AVX2__
    return (halves)X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
#else
    vint magnitude = (vint)v & INT32_MAX;
    vfloat normal = (vfloat)round_off((vuint)magnitude - (112u << 23), 13);
    /* The last bit of 0.5 is worth float16's least subnormal. */
    vfloat subnormal = (vfloat)((vuint)((vfloat)magnitude + 0.5f) - 0x3F000000);
    vfloat special = (vfloat)(((magnitude > 0x7F800000) & 0x200) | 0x7C00);
    vfloat finite = vselect(magnitude < 113 << 23, subnormal, normal);
    vuint bits = (vuint)vselect(magnitude < 143 << 23, finite, special);
    return __builtin_convertvector(bits | ((vuint)v >> 16 & 0x8000), halves);
#endif
}

INLINE vfloat widen_vector(tarn_dtype type, const char *from) {
    if (type == TARN_FLOAT16 || type == TARN_BFLOAT16) {
        halves h;
        memcpy(&h, from, sizeof h);
        if (type == TARN_FLOAT16)
            return from_float16(h);
        return (vfloat)(__builtin_convertvector(h, vuint) << 16);
    }
    vint wide;
    UNROLLED for (int i = 0; i < LANES; i++) wide[i] =
        type == TARN_INT8 ? (int8_t)from[i] : (uint8_t)from[i];
    return __builtin_convertvector(wide, vfloat);
}

INLINE void narrow_vector(tarn_dtype type, vfloat v, char *to) {
    if (type == TARN_FLOAT16) {
        halves h = to_float16(v);
        memcpy(to, &h, sizeof h);
    } else if (type == TARN_BFLOAT16) {
        /* Rounding could carry out of a NaN's payload. */
        v = vselect(((vint)v & INT32_MAX) > 0x7F800000, vsplat(NAN), v);
        halves h = __builtin_convertvector(round_off((vuint)v, 16), halves);
        memcpy(to, &h, sizeof h);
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
