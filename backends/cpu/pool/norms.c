/* float32 LpPool for p of 1 and 2, as an average of powers. The input is first scaled by a power of
 * two, which puts its largest element at 2^40. */
#include "backends/backend.h"
#include "backends/cpu/pool/pool.h"
#include "backends/cpu/reference/pool.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <math.h>

typedef struct norm_pool {
    const step *step;
    pool pool;
    const pool_plan *plan;
    double volume, scale;
    atomic_int largest; /* the bits of a finite size */
    atomic_bool vanished;
    size_t powers, own; /* in scratch */
} norm_pool;

static void find_largest(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    norm_pool *n = context;
    const float *x = n->step->call.in[0].data;
    float most = 0;
#pragma omp simd reduction(max : most)
    for (int64_t i = begin; i < end; i++) {
        float size = fabsf(x[i]) < INFINITY ? fabsf(x[i]) : 0;
        most = size > most ? size : most;
    }
    int bits, seen = atomic_load(&n->largest);
    memcpy(&bits, &most, sizeof bits);
    while (seen < bits && !atomic_compare_exchange_weak(&n->largest, &seen, bits))
        continue;
}

static void raise_inputs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    norm_pool *n = context;
    const float *x = n->step->call.in[0].data, scale = (float)n->scale;
    float *powers = scratch_at(n->step, n->powers);
    int squares = n->pool.p == 2, vanished = 0;
#pragma omp simd reduction(| : vanished)
    for (int64_t i = begin; i < end; i++) {
        float size = fabsf(x[i]) * scale;
        vanished |= (size < 0x1p-40f) & (x[i] != 0);
        powers[i] = size * (squares ? size : 1);
    }
    if (vanished)
        atomic_store(&n->vanished, true);
}

static void take_roots(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const norm_pool *n = context;
    float *y = n->step->call.out[0].data;
    bool squares = n->pool.p == 2;
    double factor = (squares ? sqrt(n->volume) : n->volume) / n->scale;
    for (int64_t i = begin; i < end; i++)
        y[i] = (float)((squares ? sqrtf(y[i]) : y[i]) * factor);
}

static tarn_status *run(step *s) {
    norm_pool *n = s->state;
    const tensor *x = s->call.in, *y = s->call.out;
    n->step = s;
    atomic_store(&n->largest, 0);
    atomic_store(&n->vanished, false);
    parallel_for(tensor_count(x), 1, find_largest, n);
    int exponent = (atomic_load(&n->largest) >> 23) - 127;
    n->scale = ldexp(1, (int)min_i64(40 - exponent, 127));
    parallel_for(tensor_count(x), 1, raise_inputs, n);
    if (atomic_load(&n->vanished)) {
        reference_pool(&n->pool, x->type, x->data, y->data, NULL);
        return NULL;
    }
    native_pool_run(n->plan, scratch_at(s, n->powers), y->data, NULL, scratch_at(s, n->own));
    parallel_for(tensor_count(y), 4, take_roots, n);
    return NULL;
}

static tarn_status *prepare(prepare_context *context, step *s) {
    const tensor *x = &s->call.in[0];
    pool p = pool_in_layout(&((const pool_params *)s->call.params)->pool, x->layout);
    if (p.kind != POOL_LP || x->type != TARN_FLOAT32 || (p.p != 1 && p.p != 2))
        return declined();
    norm_pool *n;
    NEW(context->memory, n, 1);
    *n = (norm_pool){.pool = p, .volume = 1};
    p.kind = POOL_AVERAGE;
    p.count_padding = true;
    /* With padding under all of the last window, every divisor is the volume. */
    for (window_axis *a = p.axes; a < p.axes + p.rank; a++) {
        a->pad_end = max_i64(a->pad_end, window_reach(a));
        n->volume *= (double)a->kernel;
    }
    if (n->volume > 0x1p40)
        return declined();
    TRY(native_pool_plan(context->memory, context->cpu, &p, TARN_FLOAT32, false, &n->plan));
    step_use_layout(s, x->layout);
    s->state = n;
    s->run = run;
    TRY(scratch_reserve(s, 1, tensor_count(x), sizeof(float), &n->powers));
    return scratch_reserve(s, 1, (int64_t)native_pool_scratch_bytes(n->plan), 1, &n->own);
}

const kernel norm_pool_kernels[] = {{"pool", prepare, KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL}, {0}};
