/* The functions that come from SLEEF. Most of its hyperbolic ones are left out, as they give
 * infinity for some arguments whose result is finite. */
#ifdef TARN_SLEEF
#include <sleef.h>
#endif

#include "backends/cpu/simd/elementwise/loops.h"

#ifdef TARN_SLEEF

#if defined(__AVX512F__) && !defined(TARN_EMULATE_AVX512)
#define SLEEF_BYTES 64
#define SLEEF_f32(name, ulps) Sleef_##name##f16_##ulps##avx512f
#define SLEEF_f64(name, ulps) Sleef_##name##d8_##ulps##avx512f
#elif defined(__AVX2__)
#define SLEEF_BYTES 32
#define SLEEF_f32(name, ulps) Sleef_##name##f8_##ulps##avx2
#define SLEEF_f64(name, ulps) Sleef_##name##d4_##ulps##avx2
#else
#define SLEEF_BYTES 16
#define SLEEF_f32(name, ulps) Sleef_##name##f4_##ulps
#define SLEEF_f64(name, ulps) Sleef_##name##d2_##ulps
#endif

typedef float f32 __attribute__((vector_size(SLEEF_BYTES)));
typedef double f64 __attribute__((vector_size(SLEEF_BYTES)));

INLINE f64 sigmoid(f64 x) {
    typedef int64_t bits __attribute__((vector_size(SLEEF_BYTES)));
    f64 e = SLEEF_f64(exp, u10)((f64)((bits)x | INT64_MIN)), one = (f64){0} + 1;
    bits negative = (bits)(x < 0);
    return (f64)((negative & (bits)e) | (~negative & (bits)one)) / (1 + e);
}

/* X(function, type, value in terms of the vectors x and y). u35 means an error of 3.5 ulps. */
/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(Tan, f32, SLEEF_f32(tan, u35)(x))   X(Tan, f64, SLEEF_f64(tan, u35)(x))                      \
    X(Asin, f32, SLEEF_f32(asin, u35)(x)) X(Asin, f64, SLEEF_f64(asin, u35)(x))                    \
    X(Acos, f64, SLEEF_f64(acos, u35)(x))                                                          \
    X(Atan, f32, SLEEF_f32(atan, u35)(x)) X(Atan, f64, SLEEF_f64(atan, u35)(x))                    \
    X(Sin, f32, SLEEF_f32(sin, u35)(x))   X(Sin, f64, SLEEF_f64(sin, u35)(x))                      \
    X(Cos, f32, SLEEF_f32(cos, u35)(x))   X(Cos, f64, SLEEF_f64(cos, u35)(x))                      \
    X(Exp, f64, SLEEF_f64(exp, u10)(x))   X(Log, f64, SLEEF_f64(log, u35)(x))                      \
    X(Tanh, f64, SLEEF_f64(tanh, u35)(x)) X(Sigmoid, f64, sigmoid(x))
#define POWERS(X) X(Pow, f64, SLEEF_f64(pow, u10)(x, y))
/* clang-format on */

/* Bits stand for either type. The last vector is made whole with zeros. */
static void each_vector(operands *o, int64_t bytes, f32 (*function)(f32 x, f32 y)) {
    const char *xs = o->x, *ys = o->y ? o->y : o->x;
    char *out = o->out;
    int64_t at = 0;
    for (f32 x, y; at + SLEEF_BYTES <= bytes; at += SLEEF_BYTES) {
        memcpy(&x, xs + at, sizeof x);
        memcpy(&y, ys + at, sizeof y);
        x = function(x, y);
        memcpy(out + at, &x, sizeof x);
    }
    if (at < bytes) {
        f32 x = {0}, y = {0};
        memcpy(&x, xs + at, (size_t)(bytes - at));
        memcpy(&y, ys + at, (size_t)(bytes - at));
        x = function(x, y);
        memcpy(out + at, &x, (size_t)(bytes - at));
    }
}

#define DEFINE(f, T, value)                                                                        \
    static f32 vector_##f##_##T(f32 x_bits, f32 y_bits) {                                          \
        T x = (T)x_bits, y = (T)y_bits;                                                            \
        (void)y;                                                                                   \
        return (f32)(value);                                                                       \
    }                                                                                              \
    static void f##_##T(operands *o, int64_t count) {                                              \
        each_vector(o, count *(int64_t)sizeof((T){0}[0]), vector_##f##_##T);                       \
    }
FUNCTIONS(DEFINE)
POWERS(DEFINE)

#define TYPE_f32 TYPE(FLOAT32)
#define TYPE_f64 TYPE(FLOAT64)
#else
#define FUNCTIONS(X)
#define POWERS(X)
#endif

element_loop *SIMD(library_unary_loop)(unary_function function, tarn_dtype type) {
#define UNARY_ROW(f, T, value) {UNARY_##f, TYPE_##T, f##_##T},
    static const loop_row rows[] = {FUNCTIONS(UNARY_ROW){0}};
    return find_loop(rows, (int)function, type);
}

element_loop *SIMD(library_power_loop)(tarn_dtype type) {
#define BINARY_ROW(f, T, value) {BINARY_##f, TYPE_##T, f##_##T},
    static const loop_row rows[] = {POWERS(BINARY_ROW){0}};
    return find_loop(rows, BINARY_Pow, type);
}
