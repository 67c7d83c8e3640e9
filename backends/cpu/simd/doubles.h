/* Vectors of float64, which have half the lanes. */
#ifndef TARN_BACKENDS_CPU_SIMD_DOUBLES_H
#define TARN_BACKENDS_CPU_SIMD_DOUBLES_H

#include "backends/cpu/simd/vector.h"

typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vlong __attribute__((vector_size(VECTOR_BYTES)));
typedef float vhalf_of_floats __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE vdouble vload_doubles(const double *from) {
    return (vdouble)vload(from);
}

INLINE vdouble vload_as_doubles(const float *from) {
    vhalf_of_floats v;
    memcpy(&v, from, sizeof v);
#if VECTOR_BYTES == 32
    return _mm256_cvtps_pd(v);
#else
    return __builtin_convertvector(v, vdouble);
#endif
}

INLINE void vstore_as_floats(float *to, vdouble v) {
    vhalf_of_floats narrow = __builtin_convertvector(v, vhalf_of_floats);
    memcpy(to, &narrow, sizeof narrow);
}

INLINE vdouble vfma_doubles(vdouble a, vdouble b, vdouble c) {
#if defined(__AVX2__)
    return X86(fmadd_pd)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

#endif
