/* Pools, the reductions that are pools, and MaxUnpool. */
#include "graph/ops/nn/pool.h"
#include "backends/cuda/kernels.h"
#include "graph/ops/math/reduce.h"

static bool is_whole(const window_axis *a) {
    return a->out == 1 && a->kernel == a->in && a->dilation == 1 && a->pad_begin == 0;
}

static window_axis whole_axis(int64_t length) {
    return (window_axis){length, 1, length, 1, 1, 0, 0};
}

/* Joins neighbouring axes that are both left alone, or both covered by one window. */
static void set_axes(pool_job *job, const pool *p) {
    job->outputs = 1;
    for (const window_axis *a = p->axes; a < p->axes + p->rank; a++) {
        window_axis *last = job->rank ? &job->axes[job->rank - 1] : NULL;
        job->outputs *= a->out;
        if (window_is_identity(a) && a->in == 1)
            continue;
        if (last && window_is_identity(last) && window_is_identity(a))
            *last = window_identity(last->in * a->in);
        else if (last && is_whole(last) && is_whole(a))
            *last = whole_axis(last->in * a->in);
        else
            job->axes[job->rank++] = window_is_identity(a) ? window_identity(a->in) : *a;
    }
}

/* Fills up to NARROW_RANK with axes of length 1, keeping the planes in axis 0. */
static void fill_axes(pool_job *job) {
    int kept = job->rank && window_is_identity(&job->axes[0]), added = NARROW_RANK - job->rank;
    if (added <= 0)
        return;
    memmove(&job->axes[kept + added], &job->axes[kept],
            (size_t)(job->rank - kept) * sizeof(window_axis));
    for (int a = kept; a < kept + added; a++)
        job->axes[a] = window_identity(1);
    job->rank = NARROW_RANK;
}

static void set_index_order(pool_job *job, const pool *p) {
    shape in = {.rank = p->rank};
    bool row_major = true;
    for (int a = p->rank - 1; a >= 0; a--) {
        in.dims[a] = p->axes[a].in;
        row_major &= in.dims[a] == 1 || p->index_strides[a] == shape_span(&in, a + 1, p->rank);
        job->index_strides[a] = p->index_strides[a];
    }
    if (!row_major)
        job->index_shape = in;
}

/* What every fast method needs: planes of undilated windows, with small coordinates and divisors.
 */
static bool is_ordinary(const pool_job *job) {
    enum { LARGEST = 1 << 9 };
    for (const window_axis *a = job->axes + 1; a < job->axes + NARROW_RANK; a++) {
        if (!a->in || a->dilation != 1 || a->kernel > LARGEST || a->stride > LARGEST ||
            a->pad_begin > LARGEST || a->pad_end > LARGEST)
            return false;
    }
    return window_is_identity(&job->axes[0]) && job->type != TARN_FLOAT64;
}

static bool has_fixed_window(const pool_job *job) {
    enum { MOST_ROWS = 16 };
    const window_axis *w = &job->axes[3];
#define MATCHES(k, s, pad) || (w->kernel == k && w->stride == s && w->pad_begin == pad)
    return (false FIXED_WINDOWS(MATCHES)) && job->axes[1].kernel * job->axes[2].kernel <= MOST_ROWS;
}

/* Chooses the largest tile that fits, if the windows overlap enough to repay it. */
static bool fit_tile(pool_job *job) {
    enum { LEAST_TAPS_PER_INPUT = 8 };
    const window_axis *h = &job->axes[2], *w = &job->axes[3];
    if (!window_is_identity(&job->axes[1]) ||
        h->kernel * w->kernel < LEAST_TAPS_PER_INPUT * h->stride * w->stride)
        return false;
    int64_t width = min_i64(w->out, h->out == 1 ? 4 * BLOCK : WARP);
    int64_t patch_width = (width - 1) * w->stride + w->kernel;
    int64_t patch_height = min_i64(TILE_PATCH / patch_width, TILE_ROWS / width);
    if (patch_height < h->kernel)
        return false;
    job->tile_width = (int)width;
    job->tile_height = (int)min_i64(h->out, (patch_height - h->kernel) / h->stride + 1);
    return true;
}

static bool covers_rows(const pool_job *job) {
    for (int a = 0; a < NARROW_RANK - 1; a++) {
        if (!window_is_identity(&job->axes[a]))
            return false;
    }
    return is_whole(&job->axes[3]) && job->axes[3].in > 1;
}

/* Threads that share a window leave others' taps between their own, so they share only large ones,
 * and only while there are too few outputs to fill the GPU. */
static int team_for_any(const pool_job *job) {
    enum { LEAST_TAPS = 128, MOST_TAPS_ALONE = 1 << 16, MANY_OUTPUTS = 1 << 16 };
    int64_t size = 1;
    for (const window_axis *a = job->axes; a < job->axes + job->rank; a++)
        size *= min_i64(a->kernel, a->in);
    bool alone = size < LEAST_TAPS || (job->outputs >= MANY_OUTPUTS && size <= MOST_TAPS_ALONE);
    return alone ? 1 : choose_team(size, job->outputs);
}

static pool_method choose_method(pool_job *job, const tensor *x, bool indexed) {
    bool narrow =
        job->rank == NARROW_RANK && tensor_count(x) <= NARROW_LIMIT && job->outputs <= NARROW_LIMIT;
    if (narrow && job->reducer != REDUCER_POWER) {
        if (!indexed && covers_rows(job)) {
            job->team =
                choose_team(job->axes[3].in * (int64_t)tarn_dtype_size(x->type) / 16, job->outputs);
            if (job->outputs * job->team <= NARROW_LIMIT)
                return METHOD_ROWS;
        }
        if (is_ordinary(job) && has_fixed_window(job))
            return METHOD_WINDOW;
        if (is_ordinary(job) && !indexed && fit_tile(job))
            return METHOD_TILES;
    }
    job->team = team_for_any(job);
    return narrow && job->outputs * job->team <= NARROW_LIMIT ? METHOD_NARROW : METHOD_WIDE;
}

static bool has_indices(const call *c) {
    return tensor_present(call_output(c, 1));
}

static tarn_status *run_pool(step *s) {
    pool_job *job = s->state;
    job->x = s->call.in[0].data;
    job->y = s->call.out[0].data;
    job->indices = has_indices(&s->call) ? s->call.out[1].data : NULL;
    return ON_LANE(s->lane, pool, job);
}

static tarn_status *prepare_pool(region *memory, step *s, const pool *p, bool average) {
    static const char *const names[] = {[METHOD_WIDE] = "pool:any64",
                                        [METHOD_NARROW] = "pool:any32",
                                        [METHOD_WINDOW] = "pool:window",
                                        [METHOD_TILES] = "pool:tiles",
                                        [METHOD_ROWS] = "pool:rows"};
    pool_job *job;
    NEW(memory, job, 1);
    job->type = s->call.in[0].type;
    job->reducer = p->kind == POOL_MAX  ? REDUCER_MAX
                   : p->kind == POOL_LP ? REDUCER_POWER
                                        : REDUCER_SUM;
    job->average = average;
    job->count_padding = p->count_padding;
    job->p = p->p;
    set_axes(job, p);
    fill_axes(job);
    set_index_order(job, p);
    job->method = choose_method(job, &s->call.in[0], has_indices(&s->call));
    s->detail = names[job->method];
    s->state = job;
    s->run = run_pool;
    return NULL;
}

tarn_status *cuda_prepare_pool(region *memory, step *s) {
    const pool *p = &((const pool_params *)s->call.params)->pool;
    return prepare_pool(memory, s, p, p->kind == POOL_AVERAGE);
}

tarn_status *cuda_prepare_reduce(region *memory, step *s) {
    const reduce_params *params = s->call.params;
    reduction r = params->reduction;
    bool norm = r == REDUCE_L1 || r == REDUCE_L2;
    DECLINE_IF(!norm && r != REDUCE_SUM && r != REDUCE_MEAN && r != REDUCE_MAX,
               "it has no CUDA kernel");
    pool p = {.kind = norm              ? POOL_LP
                      : r == REDUCE_MAX ? POOL_MAX
                                        : POOL_AVERAGE,
              .p = r == REDUCE_L2 ? 2 : 1};
    pool_start(&p, &s->call.in[0].shape);
    for (int a = 0; a < p.rank; a++) {
        if (params->axes >> a & 1)
            p.axes[a] = whole_axis(p.axes[a].in);
    }
    return prepare_pool(memory, s, &p, r == REDUCE_MEAN);
}

static tarn_status *run_unpool(step *s) {
    const call *c = &s->call;
    unpool_job job = {.x = c->in[0].data,
                      .indices = c->in[1].data,
                      .y = c->out[0].data,
                      .sources = s->scratch,
                      .inputs = tensor_count(&c->in[0]),
                      .outputs = tensor_count(&c->out[0]),
                      .element_size = (int)tarn_dtype_size(c->out[0].type)};
    TRY(ON_LANE(s->lane, unpool, &job));
    uint64_t stray;
    TRY(ON_LANE(s->lane, transfer, &stray, job.sources + job.outputs, sizeof stray, TO_HOST));
    if (!stray)
        return NULL;
    int64_t index;
    TRY(ON_LANE(s->lane, transfer, &index, job.indices + stray - 1, sizeof index, TO_HOST));
    return fail(TARN_INVALID_ARGUMENT,
                "index %" PRId64 " is out of range for an output of shape %s", index,
                shape_format(&c->out[0].shape).text);
}

tarn_status *cuda_prepare_unpool(region *memory, step *s) {
    (void)memory;
    s->scratch_bytes = (size_t)(tensor_count(&s->call.out[0]) + 1) * sizeof(uint64_t);
    s->run = run_unpool;
    return NULL;
}
