#ifndef TARN_TESTS_SHIM_CUDA_FP16_H
#define TARN_TESTS_SHIM_CUDA_FP16_H

extern "C" {
#include "base/minifloat.h"
}

template <tarn_dtype Type> struct shim_half {
    uint16_t bits;

    shim_half() = default;
    explicit shim_half(double x) : bits((uint16_t)minifloat_encode(Type, x, cast_rules{})) {}
    explicit operator float() const {
        return (float)minifloat_decode(Type, bits);
    }
};

using __half = shim_half<TARN_FLOAT16>;

#endif
