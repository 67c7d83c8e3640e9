/* The native pooling engine: max and average over any axes of dense data. */
#ifndef TARN_BACKENDS_CPU_POOL_POOL_H
#define TARN_BACKENDS_CPU_POOL_POOL_H

#include "backends/cpu/support/cpu.h"
#include "base/memory.h"
#include "graph/ops/nn/pool.h"

typedef struct pool_plan pool_plan;

/* Plans `p`, whose axes are in the order of memory, for this CPU and
 * parallel_threads(). Declines with TARN_UNSUPPORTED what is left to the reference kernel. */
TARN_MUST_USE tarn_status *native_pool_plan(region *memory, const cpu_description *cpu,
                                            const pool *p, tarn_dtype type, bool with_indices,
                                            const pool_plan **plan);

/* In taps, with channels last. */
double native_pool_cost(const pool *p);

size_t native_pool_scratch_bytes(const pool_plan *plan);

/* `indices` is used only if it was planned. `scratch` is aligned to MEMORY_ALIGNMENT. */
void native_pool_run(const pool_plan *plan, const void *x, void *y, int64_t *indices,
                     void *scratch);

/* The scratch of one thread, if native_pool_run_band can take the plan; otherwise 0. `lines` is the
 * axis after the planes. */
size_t native_pool_band_bytes(const pool_plan *plan, const window_axis *lines);

/* Outputs [begin, end) along that axis, in one plane. It reads only their windows. */
void native_pool_run_band(const pool_plan *plan, const void *x, void *y, int64_t plane,
                          int64_t begin, int64_t end, void *scratch);

#endif
