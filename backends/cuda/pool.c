/* Pools and MaxUnpool. */
#include "backends/cuda/kernels.h"

static bool is_whole(const window_axis *a) {
    return a->out == 1 && a->kernel == a->in && a->dilation == 1 && a->pad_begin == 0;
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
            *last = window_whole(last->in * a->in);
        else
            job->axes[job->rank++] = window_is_identity(a) ? window_identity(a->in) : *a;
    }
}

/* Fills up to `rank` with axes of length 1, keeping the planes in axis 0. */
static void fill_axes(pool_job *job, int rank) {
    int kept = job->rank && window_is_identity(&job->axes[0]), added = rank - job->rank;
    if (added <= 0)
        return;
    memmove(&job->axes[kept + added], &job->axes[kept],
            (size_t)(job->rank - kept) * sizeof(window_axis));
    for (int a = kept; a < kept + added; a++)
        job->axes[a] = window_identity(1);
    job->rank = rank;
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

/* Where the innermost axis is not pooled, as in channels-last, a thread takes a packet of it. */
static bool take_packets(pool_job *job, const tensor *x) {
    int64_t width = PACKET_BYTES / element_size_of(x);
    if (!job->rank || job->rank > CHANNELS_RANK || job->reducer == REDUCER_POWER ||
        job->type == TARN_FLOAT64 || tensor_count(x) > NARROW_LIMIT || job->outputs > NARROW_LIMIT)
        return false;
    pool_job packed = *job;
    window_axis *last = &packed.axes[job->rank - 1];
    if (!window_is_identity(last) || last->in % width)
        return false;
    *last = window_identity(last->in / width);
    packed.outputs /= width;
    packed.team = team_for_any(&packed);
    if (packed.outputs * packed.team > NARROW_LIMIT)
        return false;
    fill_axes(&packed, CHANNELS_RANK);
    *job = packed;
    return true;
}

static pool_method choose_method(pool_job *job, const tensor *x, bool indexed) {
    if (!indexed && take_packets(job, x))
        return METHOD_CHANNELS;
    fill_axes(job, NARROW_RANK);
    bool narrow =
        job->rank == NARROW_RANK && tensor_count(x) <= NARROW_LIMIT && job->outputs <= NARROW_LIMIT;
    if (narrow && job->reducer != REDUCER_POWER) {
        if (!indexed && covers_rows(job)) {
            job->team =
                choose_team(job->axes[3].in * element_size_of(x) / PACKET_BYTES, job->outputs);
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
    return LAUNCH(s, pool, job);
}

tarn_status *prepare_any_pool(const prepare_context *context, step *s, const pool *p,
                              bool average) {
    static const char *const names[] = {
        [METHOD_WIDE] = "pool:any64",   [METHOD_CHANNELS] = "pool:channels",
        [METHOD_NARROW] = "pool:any32", [METHOD_WINDOW] = "pool:window",
        [METHOD_TILES] = "pool:tiles",  [METHOD_ROWS] = "pool:rows"};
    pool_job *job;
    NEW_JOB(context, s, job, run_pool);
    job->type = s->call.in[0].type;
    job->reducer = p->kind == POOL_MAX  ? REDUCER_MAX
                   : p->kind == POOL_LP ? REDUCER_POWER
                                        : REDUCER_SUM;
    job->average = average;
    job->count_padding = p->count_padding;
    job->p = p->p;
    set_axes(job, p);
    set_index_order(job, p);
    job->method = choose_method(job, &s->call.in[0], has_indices(&s->call));
    s->detail = names[job->method];
    return NULL;
}

tarn_status *cuda_prepare_pool(const prepare_context *context, step *s) {
    step_use_layout(s, s->call.in[0].layout);
    pool p = pool_in_layout(&((const pool_params *)s->call.params)->pool, s->call.in[0].layout);
    return prepare_any_pool(context, s, &p, p.kind == POOL_AVERAGE);
}

static tarn_status *explain_index(const step *s, int kind, int64_t index) {
    (void)kind;
    return fail(TARN_INVALID_ARGUMENT,
                "index %" PRId64 " is out of range for an output of shape %s", index,
                shape_format(&s->call.out[0].shape).text);
}

static tarn_status *run_unpool(step *s) {
    const call *c = &s->call;
    unpool_job job = {.x = c->in[0].data,
                      .indices = c->in[1].data,
                      .y = c->out[0].data,
                      .sources = s->scratch,
                      .inputs = tensor_count(&c->in[0]),
                      .outputs = tensor_count(&c->out[0]),
                      .element_size = element_size_of(c->out),
                      .alarm = alarm_of(s)};
    return LAUNCH(s, unpool, &job);
}

tarn_status *cuda_prepare_unpool(const prepare_context *context, step *s) {
    (void)context;
    s->scratch_bytes = (size_t)tensor_count(&s->call.out[0]) * sizeof(uint64_t);
    s->run = run_unpool;
    s->explain_fault = explain_index;
    return NULL;
}
