/* Single elements of aligned tensors of any real type, without a call for float32. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ELEMENT_H
#define TARN_BACKENDS_CPU_SUPPORT_ELEMENT_H

#include "base/tensor.h"

static inline double element_get(const tensor *t, int64_t offset) {
    return t->type == TARN_FLOAT32 ? ((const float *)t->data)[offset] : tensor_real(t, offset);
}

static inline void element_put(const tensor *t, int64_t offset, double x) {
    if (t->type == TARN_FLOAT32)
        ((float *)t->data)[offset] = (float)x;
    else
        store_real(t->type, t->data, offset, x);
}

/* 0 for an input that is left out. */
static inline double element_or_zero(const tensor *t, int64_t offset) {
    return tensor_present(t) ? element_get(t, offset) : 0;
}

#endif
