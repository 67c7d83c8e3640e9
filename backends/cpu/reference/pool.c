#include "backends/cpu/reference/pool.h"

#include "backends/backend.h"
#include "base/parallel.h"

#include <math.h>

typedef struct pool_job {
    const pool *pool;
    tensor x;
    tensor y;
    int64_t *indices;
    int64_t x_strides[MAX_RANK];
    int last_pooled; /* windows are read in runs along this axis */
} pool_job;

/* What some of a window's taps come to: their sum, or their maximum and its index. */
typedef struct partial {
    double value;
    int64_t index;
} partial;

static partial combine(pool_kind kind, partial earlier, partial later) {
    if (kind != POOL_MAX)
        return (partial){earlier.value + later.value, 0};
    return later.value > earlier.value || isnan(later.value) ? later : earlier;
}

static partial reduce_run(const pool_job *job, int64_t offset, int64_t index, int64_t count) {
    const pool *p = job->pool;
    int a = job->last_pooled;
    /* A single tap never moves, and its dilation may be too large to multiply. */
    int64_t dilation = count > 1 ? p->axes[a].dilation : 0;
    double values[NUMBER_BLOCK];
    load_reals(tensor_strip(&job->x, offset, dilation * job->x_strides[a]), values, count);
    partial result = {0};
    for (int64_t j = 0; j < count; j++) {
        partial tap = {p->kind == POOL_LP ? pow(fabs(values[j]), p->p) : values[j],
                       index + j * dilation * p->index_strides[a]};
        result = j ? combine(p->kind, result, tap) : tap;
    }
    return result;
}

/* Reduces `count` taps along axis `a`, and all of `real` along the later axes, starting at input
 * element `offset`. Halving keeps the error of a long sum small. */
static partial reduce_taps(const pool_job *job, const taps *real, int a, int64_t count,
                           int64_t offset, int64_t index) {
    const pool *p = job->pool;
    while (count == 1 && a < job->last_pooled)
        count = real[++a].count;
    if (a == job->last_pooled && count <= NUMBER_BLOCK)
        return reduce_run(job, offset, index, count);
    int64_t half = count / 2, move = half * p->axes[a].dilation;
    return combine(p->kind, reduce_taps(job, real, a, half, offset, index),
                   reduce_taps(job, real, a, count - half, offset + move * job->x_strides[a],
                               index + move * p->index_strides[a]));
}

static partial without_taps(pool_kind kind, tarn_dtype type) {
    if (kind != POOL_MAX || type == TARN_UINT8)
        return (partial){0, -1};
    return (partial){type == TARN_INT8 ? INT8_MIN : -INFINITY, -1};
}

static partial pool_window(const pool_job *job, const int64_t *position) {
    const pool *p = job->pool;
    taps real[MAX_RANK] = {{0}};
    int64_t offset = 0, index = 0;
    double divisor = 1;
    for (int a = 0; a < p->rank; a++) {
        real[a] = window_taps(&p->axes[a], position[a]);
        if (real[a].count == 0)
            return without_taps(p->kind, job->x.type);
        offset += real[a].first * job->x_strides[a];
        index += real[a].first * p->index_strides[a];
        divisor *= (double)window_divisor(&p->axes[a], position[a], p->count_padding);
    }
    partial result = reduce_taps(job, real, 0, real[0].count, offset, index);
    if (p->kind == POOL_AVERAGE)
        result.value /= divisor;
    if (p->kind == POOL_LP)
        result.value = pow(result.value, 1 / p->p);
    return result;
}

static void pool_outputs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const pool_job *job = context;
    const shape *out = &job->y.shape;
    int64_t position[MAX_RANK] = {0};
    unravel_index(begin, out->dims, out->rank, position);
    for (int64_t o = begin; o < end; o++, next_index(position, out->dims, out->rank)) {
        partial result = pool_window(job, position);
        store_real(job->y.type, job->y.data, o, result.value);
        if (job->indices)
            job->indices[o] = result.index;
    }
}

void reference_pool(const pool *in_memory_order, tarn_dtype type, const void *x, void *y,
                    int64_t *indices) {
    const pool *p = in_memory_order;
    pool_job job = {.pool = p,
                    .x = {.type = type, .shape.rank = p->rank, .data = (void *)x},
                    .y = {.type = type, .shape = pool_output_shape(p), .data = y},
                    .indices = indices};
    int64_t most_taps = 1;
    for (int a = 0; a < p->rank; a++) {
        job.x.shape.dims[a] = p->axes[a].in;
        most_taps *= min_i64(p->axes[a].kernel, p->axes[a].in);
        if (p->axes[a].kernel > 1)
            job.last_pooled = a;
    }
    tensor_strides(&job.x, job.x_strides);
    parallel_for(tensor_count(&job.y), 8 * (most_taps + p->rank), pool_outputs, &job);
}

static tarn_status *run_pool(step *s) {
    const call *c = &s->call;
    pool ordered = pool_in_layout(&((const pool_params *)c->params)->pool, c->in[0].layout);
    bool has_indices = tensor_present(call_output(c, 1));
    reference_pool(&ordered, c->in[0].type, c->in[0].data, c->out[0].data,
                   has_indices ? c->out[1].data : NULL);
    return NULL;
}

static tarn_status *prepare_pool(prepare_context *context, step *s) {
    (void)context;
    step_use_layout(s, s->call.in[0].layout);
    s->unaligned_inputs = INPUT(0);
    s->run = run_pool;
    return NULL;
}

const kernel reference_pool_kernels[] = {
    {"pool", prepare_pool, KERNEL_PICKS_LAYOUTS},
    {0},
};
