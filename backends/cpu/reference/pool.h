/* Pooling one window at a time, in double precision. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_POOL_H
#define TARN_BACKENDS_CPU_REFERENCE_POOL_H

#include "graph/ops/nn/pool.h"

/* `x`, `y` and `indices` are dense, with the pool's axes outermost first. `indices` may be NULL. */
void reference_pool(const pool *in_memory_order, tarn_dtype type, const void *x, void *y,
                    int64_t *indices);

#endif
