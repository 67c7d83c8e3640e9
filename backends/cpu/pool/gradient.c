/* The axes before the first pooled one number independent planes. A thread adds up one plane's
 * gradient at a time, in double precision, so the result does not depend on the thread count. */
#include "backends/cpu/pool/gradient.h"

#include "base/memory.h"
#include "base/parallel.h"

#include <stdatomic.h>
#include <string.h>

typedef struct gradient_job {
    const pool *pool;
    const tensor *dy;
    const int64_t *indices;
    const tensor *dx;
    int first_pooled;
    int64_t dy_plane; /* elements */
    int64_t dx_plane;
    double *scratch;
    int64_t scratch_per_thread;
    _Atomic int64_t stray; /* the position of an index outside its plane, or -1 */
} gradient_job;

static const double *max_gradient(gradient_job *job, int64_t plane, double *sums) {
    memset(sums, 0, (size_t)job->dx_plane * sizeof *sums);
    int64_t first = plane * job->dx_plane, end = (plane + 1) * job->dy_plane;
    for (int64_t at = plane * job->dy_plane; at < end; at += NUMBER_BLOCK) {
        double dy[NUMBER_BLOCK];
        int64_t count = min_i64(NUMBER_BLOCK, end - at);
        load_reals(tensor_strip(job->dy, at, 1), dy, count);
        for (int64_t i = 0; i < count; i++) {
            int64_t index = job->indices[at + i];
            if (index >= first && index < first + job->dx_plane)
                sums[index - first] += dy[i];
            else if (index != -1)
                job->stray = at + i;
        }
    }
    return sums;
}

/* Shares each of the `out` rows of `inner` values among its taps. */
static void spread_rows(const window_axis *w, bool count_padding, int64_t inner, const double *from,
                        double *to) {
    for (int64_t o = 0; o < w->out; o++, from += inner) {
        taps real = window_taps(w, o);
        if (real.count == 0)
            continue;
        double share = 1 / (double)window_divisor(w, o, count_padding);
        for (int64_t j = 0; j < real.count; j++) {
            double *row = to + (real.first + j * w->dilation) * inner;
#pragma omp simd
            for (int64_t i = 0; i < inner; i++)
                row[i] += share * from[i];
        }
    }
}

/* An average is separable. The axes that shrink go first, so no stage outgrows both planes. */
static const double *average_gradient(const gradient_job *job, int64_t plane, double *from) {
    const pool *p = job->pool;
    double *to = from + job->scratch_per_thread / 2;
    shape stage = job->dy->shape;
    load_reals(tensor_strip(job->dy, plane * job->dy_plane, 1), from, job->dy_plane);
    for (int growing = 0; growing <= 1; growing++) {
        for (int a = p->rank - 1; a >= job->first_pooled; a--) {
            const window_axis *w = &p->axes[a];
            if (window_is_identity(w) || (w->in > w->out) != growing)
                continue;
            int64_t outer = shape_span(&stage, job->first_pooled, a);
            int64_t inner = shape_span(&stage, a + 1, p->rank);
            memset(to, 0, (size_t)(outer * w->in * inner) * sizeof *to);
            for (int64_t i = 0; i < outer; i++)
                spread_rows(w, p->count_padding, inner, from + i * w->out * inner,
                            to + i * w->in * inner);
            stage.dims[a] = w->in;
            double *done = to;
            to = from;
            from = done;
        }
    }
    return from;
}

static void plane_gradients(void *context, int64_t begin, int64_t end, int thread) {
    gradient_job *job = context;
    double *scratch = job->scratch + thread * job->scratch_per_thread;
    for (int64_t plane = begin; plane < end; plane++) {
        const double *sums = job->pool->kind == POOL_MAX ? max_gradient(job, plane, scratch)
                                                         : average_gradient(job, plane, scratch);
        store_reals(tensor_strip(job->dx, plane * job->dx_plane, 1), sums, job->dx_plane);
    }
}

tarn_status *pool_gradient(const pool *p, const tensor *dy, const int64_t *indices,
                           const tensor *dx) {
    if (tensor_count(dy) == 0) {
        if (tensor_count(dx))
            memset(dx->data, 0, tensor_bytes(dx));
        return NULL;
    }
    gradient_job job = {.pool = p, .dy = dy, .indices = indices, .dx = dx, .stray = -1};
    while (job.first_pooled < p->rank - 1 && window_is_identity(&p->axes[job.first_pooled]))
        job.first_pooled++;
    int64_t planes = shape_span(&dy->shape, 0, job.first_pooled);
    job.dy_plane = tensor_count(dy) / planes;
    job.dx_plane = tensor_count(dx) / planes;
    if (p->kind != POOL_MAX && job.dx_plane == 0)
        return NULL;
    job.scratch_per_thread =
        p->kind == POOL_MAX ? job.dx_plane : 2 * max_i64(job.dy_plane, job.dx_plane);
    size_t bytes =
        (size_t)(min_i64(planes, parallel_threads()) * job.scratch_per_thread) * sizeof(double);
    job.scratch = memory_alloc(bytes);
    if (!job.scratch)
        return cannot_allocate(bytes);
    parallel_for(planes, job.dy_plane + job.dx_plane, plane_gradients, &job);
    memory_free(job.scratch);
    if (job.stray >= 0)
        return fail(TARN_INVALID_ARGUMENT,
                    "index %" PRId64 ", at position %" PRId64 ", cannot come from this pool",
                    indices[job.stray], (int64_t)job.stray);
    return NULL;
}
