/* The gradient of a max or average pool. */
#ifndef TARN_BACKENDS_CPU_POOL_GRADIENT_H
#define TARN_BACKENDS_CPU_POOL_GRADIENT_H

#include "graph/ops/nn/pool.h"

/* Overwrites `dx`. Tensors are plain, and `indices`, which only max reads, are row-major. */
TARN_MUST_USE tarn_status *pool_gradient(const pool *p, const tensor *dy, const int64_t *indices,
                                         const tensor *dx);

#endif
