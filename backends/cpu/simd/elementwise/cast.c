/* Loops for Cast. Where two types have none, a cast goes by way of others that lose nothing. */
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/halves.h"
#include "backends/cpu/simd/spans.h"

INLINE void convert_halves(tarn_dtype type, bool widens, char *narrow, float *wide, int64_t count) {
    FOR_VECTORS(count, {
        if (widens)
            vstore_lanes(wide + i, load_halves(type, narrow + 2 * i, n), n);
        else
            store_halves(type, narrow + 2 * i, vload_lanes(wide + i, n), n);
    });
}

void SIMD(widen_halves)(tarn_dtype type, const void *from, float *to, int64_t count) {
    if (type == TARN_FLOAT16)
        convert_halves(TARN_FLOAT16, true, (char *)from, to, count);
    else
        convert_halves(TARN_BFLOAT16, true, (char *)from, to, count);
}

static void f16_to_f32(operands *o, int64_t count) {
    SIMD(widen_halves)(TARN_FLOAT16, o->x, o->out, count);
}

static void bf16_to_f32(operands *o, int64_t count) {
    SIMD(widen_halves)(TARN_BFLOAT16, o->x, o->out, count);
}

static void f32_to_f16(operands *o, int64_t count) {
    convert_halves(TARN_FLOAT16, false, o->out, (float *)o->x, count);
}

static void f32_to_bf16(operands *o, int64_t count) {
    convert_halves(TARN_BFLOAT16, false, o->out, (float *)o->x, count);
}

INLINE double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Only AVX-512 converts 64-bit integers, so each half goes into the low bits of a large number. */
INLINE double from_halves(uint64_t x, bool is_signed) {
    uint64_t high = x >> 32 ^ (is_signed ? 0x4530000080000000 : 0x4530000000000000);
    double offset = 0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0);
    return from_bits(high) - offset + from_bits((x & UINT32_MAX) | 0x4330000000000000);
}

/* Truncates, and sets the last bit if that lost any. Rounding this again is as good as once. */
INLINE uint32_t rounded_to_odd(double x) {
    float nearest = (float)x;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    double error = fabs((double)nearest) - fabs(x);
    return (bits - (error > 0)) | (fabs(error) > 0);
}

/* clang-format off */
/* X(name, from, to, the C types of both, value) */
#define PLAIN_CASTS(X)                                                                             \
    X(test_8, TYPES_BYTE, TARN_BOOL, uint8_t, uint8_t, x != 0)                                     \
    X(test_16, TYPE(INT16) | TYPE(UINT16), TARN_BOOL, uint16_t, uint8_t, x != 0)                   \
    X(test_32, TYPE(INT32) | TYPE(UINT32), TARN_BOOL, uint32_t, uint8_t, x != 0)                   \
    X(test_64, TYPE(INT64) | TYPE(UINT64), TARN_BOOL, uint64_t, uint8_t, x != 0)                   \
    X(test_f32, TYPE(FLOAT32), TARN_BOOL, float, uint8_t, x != 0)                                  \
    X(test_f64, TYPE(FLOAT64), TARN_BOOL, double, uint8_t, x != 0)                                 \
    X(bool_to_u8, TYPE(BOOL), TARN_UINT8, uint8_t, uint8_t, x != 0)                                \
    X(i8_to_i32, TYPE(INT8), TARN_INT32, int8_t, int32_t, x)                                       \
    X(u8_to_i32, TYPE(UINT8), TARN_INT32, uint8_t, int32_t, x)                                     \
    X(i16_to_i32, TYPE(INT16), TARN_INT32, int16_t, int32_t, x)                                    \
    X(u16_to_i32, TYPE(UINT16), TARN_INT32, uint16_t, int32_t, x)                                  \
    X(i32_to_i64, TYPE(INT32), TARN_INT64, int32_t, int64_t, x)                                    \
    X(u32_to_i64, TYPE(UINT32), TARN_INT64, uint32_t, int64_t, x)                                  \
    X(low_32, TYPE(INT64) | TYPE(UINT64), TARN_INT32, uint64_t, uint32_t, x)                       \
    X(low_16, TYPE(INT32) | TYPE(UINT32), TARN_INT16, uint32_t, uint16_t, x)                       \
    X(low_8, TYPE(INT32) | TYPE(UINT32), TARN_INT8, uint32_t, uint8_t, x)                          \
    X(i8_to_f32, TYPE(INT8), TARN_FLOAT32, int8_t, float, x)                                       \
    X(u8_to_f32, TYPE(UINT8), TARN_FLOAT32, uint8_t, float, x)                                     \
    X(i16_to_f32, TYPE(INT16), TARN_FLOAT32, int16_t, float, x)                                    \
    X(u16_to_f32, TYPE(UINT16), TARN_FLOAT32, uint16_t, float, x)                                  \
    X(i32_to_f32, TYPE(INT32), TARN_FLOAT32, int32_t, float, x)                                    \
    X(i32_to_f64, TYPE(INT32), TARN_FLOAT64, int32_t, double, x)                                   \
    X(i64_to_f64, TYPE(INT64), TARN_FLOAT64, uint64_t, double, from_halves(x, true))               \
    X(u64_to_f64, TYPE(UINT64), TARN_FLOAT64, uint64_t, double, from_halves(x, false))             \
    X(i64_to_f32, TYPE(INT64), TARN_FLOAT32, uint64_t, float, from_halves(x, true))                \
    X(f32_to_f64, TYPE(FLOAT32), TARN_FLOAT64, float, double, x)                                   \
    X(f64_to_f32, TYPE(FLOAT64), TARN_FLOAT32, double, float, x)
/* clang-format on */

#define DEFINE(name, from, to, T, R, value) LOOP_OF_ONE(name, T, R, value)
PLAIN_CASTS(DEFINE)
LOOP_OF_ONE(f64_to_odd_f32, double, uint32_t, rounded_to_odd(x))

/* As base/number.h has it: NaN is 0, and 64 bits saturate. It has no branch, which would be a
 * guess. */
INLINE int64_t truncated(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int64_t size = bits & INT64_MAX, fits = -(int64_t)(size < 0x43E0000000000000);
    int64_t beyond = (INT64_MAX ^ bits >> 63) & -(int64_t)(size <= 0x7FF0000000000000);
    return (int64_t)from_bits((uint64_t)(bits & fits)) | (beyond & ~fits);
}

/* The low bits of that, in steps that vectors have. */
INLINE uint32_t truncated_low(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint32_t shift = (bits >> 23 & 0xFF) - 150, sign = -(bits >> 31),
             fits = -(uint32_t)(fabsf(x) < 0x1p31f);
    uint32_t large = ((bits & 0x7FFFFF) | 0x800000) << (shift & 31) & -(uint32_t)(shift < 32);
    large = ((large ^ sign) - sign) | -(uint32_t)(x >= 0x1p63f);
    bits &= fits;
    memcpy(&x, &bits, sizeof x);
    return (uint32_t)(int32_t)x | (large & ~fits);
}

LOOP_OF_ONE(f64_to_u64, double, uint64_t,
            x >= 0x1p64   ? UINT64_MAX
            : x >= 0x1p63 ? (uint64_t)x
                          : (uint64_t)truncated(x))

/* Vectors convert only what fits 32 bits. If anything does not, the block is done again. */
#define DEFINE_TRUNCATION(name, T, Mask, R, any)                                                   \
    LOOP_OF_ONE(name##_slowly, T, R, any(x))                                                       \
    static void name(operands *o, int64_t count) {                                                 \
        const T *x = o->x;                                                                         \
        void *out = o->out;                                                                        \
        Mask all_fit = -1;                                                                         \
        PRAGMA(omp simd simdlen(STRIDE_BYTES(T, R) / NARROWER(T, R)) reduction(& : all_fit))       \
        for (int64_t i = 0; i < count; i++) {                                                      \
            bool fits = _Generic(x[i], float : fabsf, double : fabs)(x[i]) < 0x1p31;               \
            all_fit &= -(Mask)fits;                                                                \
            ((R *)out)[i] = (R)(int32_t)(fits ? x[i] : 0);                                         \
        }                                                                                          \
        if (!all_fit)                                                                              \
            name##_slowly(o, count);                                                               \
    }

DEFINE_TRUNCATION(f32_to_byte, float, int32_t, uint8_t, truncated_low)
DEFINE_TRUNCATION(f32_to_i32, float, int32_t, int32_t, truncated_low)
DEFINE_TRUNCATION(f32_to_i64, float, int32_t, int64_t, truncated)
DEFINE_TRUNCATION(f64_to_i32, double, int64_t, int32_t, truncated)
DEFINE_TRUNCATION(f64_to_i64, double, int64_t, int64_t, truncated)

/* Pictures end this way. x86 gives the least integer for whatever does not fit, so that is all
 * there is to look for. */
static void f32_to_u8(operands *o, int64_t count) {
    const float *x = o->x;
    int64_t at = 0;
#if defined(X86) && !defined(__AVX512F__)
    vint unfit = {0}, lane = vlane_numbers();
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES) {
        vraw low[4];
        UNROLLED for (int v = 0; v < 4; v++) {
            vint whole = (vint)X86(cvttps_epi32)(vload(x + at + v * LANES));
            unfit |= whole == INT32_MIN;
            low[v] = (vraw)(whole & 0xFF);
        }
        vint mixed = (vint)X86(packus_epi16)(X86(packs_epi32)(low[0], low[1]),
                                             X86(packs_epi32)(low[2], low[3]));
        vstore((uint8_t *)o->out + at,
               (vfloat)vpermute(mixed, lane % (LANES / 4) * 4 + lane / (LANES / 4)));
    }
    if (vany(unfit))
        f32_to_byte_slowly(o, at);
#endif
    f32_to_byte(&(operands){(uint8_t *)o->out + at, x + at}, count - at);
}

static element_loop *direct_loop(tarn_dtype from, tarn_dtype to) {
#define ROW(name, from, to, ...) {to, from, name},
    static const loop_row rows[] = {
        PLAIN_CASTS(ROW){TARN_FLOAT32, TYPE(FLOAT16), f16_to_f32},
        {TARN_FLOAT32, TYPE(BFLOAT16), bf16_to_f32},
        {TARN_FLOAT16, TYPE(FLOAT32), f32_to_f16},
        {TARN_BFLOAT16, TYPE(FLOAT32), f32_to_bf16},
        {TARN_UINT8, TYPE(FLOAT32), f32_to_u8},
        {TARN_INT8, TYPE(FLOAT32), f32_to_u8},
        {TARN_INT32, TYPE(FLOAT32), f32_to_i32},
        {TARN_INT64, TYPE(FLOAT32), f32_to_i64},
        {TARN_INT32, TYPE(FLOAT64), f64_to_i32},
        {TARN_INT64, TYPE(FLOAT64), f64_to_i64},
        {TARN_UINT64, TYPE(FLOAT64), f64_to_u64},
        {0},
    };
    return find_loop(rows, (int)to, from);
}

/* For types that have no direct loop, and are not integers of one width. */
static tarn_dtype next_type(tarn_dtype from, tarn_dtype to) {
    size_t from_size = tarn_dtype_size(from), to_size = tarn_dtype_size(to);
    if (from == TARN_BOOL)
        return TARN_UINT8;
    if (dtype_in(from, TYPES_HALF))
        return TARN_FLOAT32;
    if (dtype_is_float(from))
        return dtype_is_float(to) ? TARN_FLOAT32 : to == TARN_UINT64 ? TARN_FLOAT64 : TARN_INT32;
    if (from_size < 4)
        return dtype_in(to, TYPES_HALF) ? TARN_FLOAT32 : TARN_INT32;
    if (dtype_is_float(to))
        return from == TARN_UINT32 ? TARN_INT64 : TARN_FLOAT64;
    return from_size == 8 ? TARN_INT32
           : to_size == 8 ? TARN_INT64
           : to_size == 2 ? TARN_INT16
                          : TARN_INT8;
}

element_loop *SIMD(cast_loop)(tarn_dtype from, tarn_dtype to, tarn_dtype *reached) {
    *reached = to;
    if (dtype_in(from, TYPES_INTEGER) && dtype_in(to, TYPES_INTEGER) &&
        tarn_dtype_size(from) == tarn_dtype_size(to))
        return NULL;
    if (!direct_loop(from, to))
        *reached = next_type(from, to);
    bool rounds_again = from == TARN_FLOAT64 && dtype_in(to, TYPES_HALF);
    return rounds_again ? f64_to_odd_f32 : direct_loop(from, *reached);
}

conversion SIMD(plan_conversion)(tarn_dtype from, tarn_dtype to) {
    conversion c = {.from_size = (int64_t)tarn_dtype_size(from), (int64_t)tarn_dtype_size(to)};
    while (from != to) {
        c.loops[c.steps] = SIMD(cast_loop)(from, to, &from);
        c.steps += c.loops[c.steps] != NULL;
    }
    return c;
}

void SIMD(run_conversion)(const conversion *c, const void *x, void *y, int64_t count) {
    enum { BLOCK = 512 };
    if (!c->steps)
        memcpy(y, x, (size_t)(count * c->to_size));
    _Alignas(VECTOR_BYTES) char between[2][BLOCK * sizeof(double)];
    for (int64_t at = 0; c->steps && at < count; at += BLOCK) {
        operands o = {.x = (const char *)x + at * c->from_size};
        for (int i = 0; i < c->steps; i++, o.x = o.out) {
            o.out = i + 1 < c->steps ? between[i % 2] : (char *)y + at * c->to_size;
            c->loops[i](&o, min_i64(BLOCK, count - at));
        }
    }
}

void SIMD(convert)(tarn_dtype from, const void *x, tarn_dtype to, void *y, int64_t count) {
    conversion c = SIMD(plan_conversion)(from, to);
    SIMD(run_conversion)(&c, x, y, count);
}
