/* Loops for Cast. Where two types have none, a cast goes by way of others that lose nothing. */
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

/* As base/number.h has it: NaN is 0, and 64 bits saturate. */
INLINE int64_t truncated(double x) {
    int64_t beyond = x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
    return fabs(x) < 0x1p63 ? (int64_t)x : beyond;
}

LOOP_OF_ONE(f64_to_u64, double, uint64_t,
            x >= 0x1p64   ? UINT64_MAX
            : x >= 0x1p63 ? (uint64_t)x
                          : (uint64_t)truncated(x))

/* Vectors convert only what fits 32 bits. If anything does not, the block is done again. */
#define DEFINE_TRUNCATION(name, T, Mask, R)                                                        \
    LOOP_OF_ONE(name##_slowly, T, R, truncated(x))                                                 \
    static void name(operands *o, int64_t count) {                                                 \
        const T *x = o->x;                                                                         \
        void *out = o->out;                                                                        \
        Mask all_fit = -1;                                                                         \
        PRAGMA(omp simd simdlen(STRIDE_BYTES(T, R) / NARROWER(T, R)) reduction(& : all_fit))       \
        for (int64_t i = 0; i < count; i++) {                                                      \
            bool fits = fabs(x[i]) < 0x1p31;                                                       \
            all_fit &= -(Mask)fits;                                                                \
            ((R *)out)[i] = (R)(int32_t)(fits ? x[i] : 0);                                         \
        }                                                                                          \
        if (!all_fit)                                                                              \
            name##_slowly(o, count);                                                               \
    }

DEFINE_TRUNCATION(f32_to_u8, float, int32_t, uint8_t)
DEFINE_TRUNCATION(f32_to_i32, float, int32_t, int32_t)
DEFINE_TRUNCATION(f32_to_i64, float, int32_t, int64_t)
DEFINE_TRUNCATION(f64_to_i32, double, int64_t, int32_t)
DEFINE_TRUNCATION(f64_to_i64, double, int64_t, int64_t)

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
        return from_size == 1 && dtype_is_float(to) ? TARN_FLOAT32 : TARN_INT32;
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

void SIMD(convert)(tarn_dtype from, const void *x, tarn_dtype to, void *y, int64_t count) {
    enum { MOST_STEPS = 6, BLOCK = 512 };
    element_loop *loops[MOST_STEPS];
    int steps = 0;
    for (tarn_dtype type = from; type != to;)
        steps += (loops[steps] = SIMD(cast_loop)(type, to, &type)) != NULL;
    int64_t from_size = (int64_t)tarn_dtype_size(from), to_size = (int64_t)tarn_dtype_size(to);
    if (!steps)
        memcpy(y, x, (size_t)(count * to_size));
    _Alignas(VECTOR_BYTES) char between[2][BLOCK * sizeof(double)];
    for (int64_t at = 0; steps && at < count; at += BLOCK) {
        operands o = {.x = (const char *)x + at * from_size};
        for (int i = 0; i < steps; i++, o.x = o.out) {
            o.out = i + 1 < steps ? between[i % 2] : (char *)y + at * to_size;
            loops[i](&o, min_i64(BLOCK, count - at));
        }
    }
}
