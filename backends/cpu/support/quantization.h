/* The arithmetic that every quantizing kernel must do alike, down to its roundings. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_QUANTIZATION_H
#define TARN_BACKENDS_CPU_SUPPORT_QUANTIZATION_H

#include "base/tensor.h"

#include <math.h>

/* Of an integer type of at most 16 bits. */
static inline int quantized_lowest(tarn_dtype type) {
    bool is_signed = dtype_in(type, TYPES_SIGNED | TYPE(INT4) | TYPE(INT2));
    return is_signed ? -(1 << (dtype_bits(type) - 1)) : 0;
}

static inline int quantized_highest(tarn_dtype type) {
    return quantized_lowest(type) + (1 << dtype_bits(type)) - 1;
}

/* What to store in `type` for a number that has been scaled. In an integer type, ties go to even
 * and NaN to the lowest value. */
static inline double quantized_value(tarn_dtype type, double scaled, double zero) {
    if (dtype_is_float(type))
        return scaled + zero;
    return fmin(fmax(rint(scaled) + zero, quantized_lowest(type)), quantized_highest(type));
}

/* What a quantized product's sum is multiplied by. */
static inline float product_scale(double a_scale, double b_scale, double y_scale) {
    return (float)a_scale * (float)b_scale / (float)y_scale;
}

typedef struct byte_quantization {
    float scale;
    float zero;
} byte_quantization;

/* DynamicQuantizeLinear's choice for a range that includes 0. Writes it to outputs 1 and 2. */
static inline byte_quantization choose_quantization(float least, float most, const tensor *out) {
    /* The formula would divide by 0 where every element is 0. */
    byte_quantization q = {least == most ? 1 : (most - least) / UINT8_MAX};
    q.zero = (float)quantized_value(TARN_UINT8, -least / q.scale, 0);
    if (tensor_present(&out[1]))
        *(float *)out[1].data = q.scale;
    if (tensor_present(&out[2]))
        *(uint8_t *)out[2].data = (uint8_t)q.zero;
    return q;
}

/* DynamicQuantizeLinear, into its three outputs. */
static inline byte_quantization quantize_plainly(const float *x, int64_t count, const tensor *out) {
    float least = 0, most = 0;
    for (int64_t i = 0; i < count; i++) {
        least = fminf(least, x[i]);
        most = fmaxf(most, x[i]);
    }
    byte_quantization q = choose_quantization(least, most, out);
    uint8_t *y = out[0].data;
    for (int64_t i = 0; i < count; i++)
        y[i] = (uint8_t)quantized_value(TARN_UINT8, x[i] / q.scale, q.zero);
    return q;
}

#endif
