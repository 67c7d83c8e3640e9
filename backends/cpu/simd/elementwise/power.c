/* float32 Pow, as exp(y log |x|). The product is formed in float64, as its error is the result's.
 * Each stage passes over a block, which keeps its chain of steps short. */
#include "backends/cpu/simd/doubles.h"
#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"

enum { BLOCK = 256 };

/* The logarithm of a fraction near 1 is 2 atanh(s). */
INLINE vdouble logarithm(vdouble fraction, vdouble exponent) {
    static const double taylor[] = {2 / 11.0, 2 / 9.0, 2 / 7.0, 2 / 5.0, 2 / 3.0, 2};
    vdouble s = (fraction - 1) / (fraction + 1), square = s * s, sum = (vdouble){0} + 2 / 13.0;
    UNROLLED for (int i = 0; i < 6; i++) sum = vfma_doubles(sum, square, (vdouble){0} + taylor[i]);
    return vfma_doubles(s, sum, exponent * M_LN2);
}

/* The cases of the C library's pow, given that of the size of x. */
INLINE vfloat with_cases(vfloat x, vfloat y, vfloat result) {
    vint is_whole = vround(y) == y, is_odd = is_whole & (vround(0.5f * y) != 0.5f * y);
    result = (vfloat)((vint)result | ((vint)x & is_odd & INT32_MIN));
    result = vselect(vis_nan(x) | ((x < 0) & (x > -INFINITY) & ~is_whole), vsplat(NAN), result);
    return vselect((y == 0) | (x == 1) | ((x == -1) & (vabs(y) == INFINITY)), vsplat(1), result);
}

static void power_block(const float *x, const float *y, float *out, int64_t count) {
    _Alignas(VECTOR_BYTES) float high[BLOCK], low[BLOCK], powers[BLOCK];
    vint unusual = {0};
    FOR_VECTORS(count, {
        vfloat base = vload_lanes(x + i, n), power = vload_lanes(y + i, n), size = vabs(base),
               exponent;
        vstore(high + i, vlog_split(size, &exponent));
        vstore(low + i,
               vselect(size == 0, vsplat(-INFINITY), vselect(size < INFINITY, exponent, size)));
        vstore(powers + i, power);
        unusual |= ~((base > 0) & (base < INFINITY) & (vabs(power) < INFINITY));
    });
    for (int64_t i = 0; i < round_up(count, LANES); i += LANES / 2) {
        vdouble product = vload_as_doubles(powers + i) *
                          logarithm(vload_as_doubles(high + i), vload_as_doubles(low + i));
        vstore_as_floats(high + i, product);
        vstore_as_floats(low + i, product - vload_as_doubles(high + i));
    }
    FOR_VECTORS(count, {
        /* The logarithms of the largest floats round to this, whose exponential overflows. */
        vfloat step = vselect(vload(high + i) == 0x1.62e43p6f, vsplat(0x1p-17f), vsplat(0));
        vfloat result = vexp(vload(high + i) - step);
        result = vselect((result > 0) & (result < INFINITY),
                         vfma(result, vload(low + i) + step, result), result);
        vstore_lanes(out + i,
                     vany(unusual) ? with_cases(vload_lanes(x + i, n), vload(powers + i), result)
                                   : result,
                     n);
    });
}

void SIMD(float_powers)(operands *o, int64_t count) {
    for (int64_t at = 0; at < count; at += BLOCK)
        power_block((const float *)o->x + at, (const float *)o->y + at, (float *)o->out + at,
                    min_i64(BLOCK, count - at));
}
