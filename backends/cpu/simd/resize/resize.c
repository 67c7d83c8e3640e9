/* Resize, one axis at a time, in the input's layout: float32 in any mode, and nearest for any
 * type. */
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/resize_filter.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

/* From [outer, in, inner] to [outer, out, inner]. */
typedef struct pass {
    int64_t outer;
    int64_t in;
    int64_t out;
    int64_t inner_bytes;
    resize_filter filter;
    float *weights; /* NULL for nearest */
    const char *from;
    char *to;
} pass;

typedef struct resizer {
    pass passes[MAX_RANK];
    int count;
    size_t buffers[2]; /* between passes, in turn */
} resizer;

INLINE void pick_sized(const resize_span *spans, int64_t count, const char *from, char *to,
                       int64_t size) {
    for (int64_t o = 0; o < count; o++)
        memcpy(to + o * size, from + spans[o].first * size, (size_t)size);
}

static void pick(const resize_span *spans, int64_t count, const char *from, char *to,
                 int64_t size) {
    if (size == 1)
        pick_sized(spans, count, from, to, 1);
    else if (size == 4)
        pick_sized(spans, count, from, to, 4);
    else
        pick_sized(spans, count, from, to, size);
}

static void blend_elements(const pass *p, int64_t begin, int64_t end, const float *from,
                           float *to) {
    for (int64_t o = begin; o < end; o++) {
        resize_span span = p->filter.spans[o];
        const float *w = p->weights + o * p->filter.width, *x = from + span.first;
        float sum = w[0] * x[0];
        for (int64_t j = 1; j < span.count; j++)
            sum += w[j] * x[j];
        *to++ = sum;
    }
}

static void blend_rows(const pass *p, int64_t begin, int64_t end, const float *from, float *to) {
    int64_t inner = p->inner_bytes / (int64_t)sizeof(float);
    for (int64_t o = begin; o < end; o++, to += inner) {
        resize_span span = p->filter.spans[o];
        const float *w = p->weights + o * p->filter.width, *x = from + span.first * inner;
        FOR_VECTORS(inner, {
            vfloat sum = vload_lanes(x + i, n) * w[0];
            for (int64_t j = 1; j < span.count; j++)
                sum = vfma(vload_lanes(x + j * inner + i, n), vsplat(w[j]), sum);
            vstore_lanes(to + i, sum, n);
        });
    }
}

static void run_pass(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const pass *p = context;
    while (begin < end) {
        int64_t o = begin % p->out, count = min_i64(p->out - o, end - begin);
        const void *from = p->from + begin / p->out * p->in * p->inner_bytes;
        void *to = p->to + begin * p->inner_bytes;
        if (!p->weights)
            pick(p->filter.spans + o, count, from, to, p->inner_bytes);
        else if (p->inner_bytes == sizeof(float))
            blend_elements(p, o, o + count, from, to);
        else
            blend_rows(p, o, o + count, from, to);
        begin += count;
    }
}

static tarn_status *run_resize(step *s) {
    resizer *r = s->state;
    for (int i = 0; i < r->count; i++) {
        pass *p = &r->passes[i];
        p->from = i ? p[-1].to : s->call.in[0].data;
        p->to = i + 1 < r->count ? scratch_at(s, r->buffers[i % 2]) : s->call.out[0].data;
        parallel_for(p->outer * p->out, ceil_div(p->inner_bytes, 4) * p->filter.width, run_pass, p);
    }
    return NULL;
}

/* Resizes the axis at `position` of `now`, which is in memory order. */
static tarn_status *make_pass(region *memory, const step *s, int position, shape *now, pass *p) {
    const resize_params *params = s->call.params;
    const tensor *x = &s->call.in[0];
    int axis = layout_axis(x->layout, now->rank, position);
    *p = (pass){shape_span(now, 0, position), params->axes[axis].in, params->axes[axis].out,
                shape_span(now, position + 1, now->rank) * (int64_t)tarn_dtype_size(x->type)};
    now->dims[position] = p->out;
    TRY(resize_filter_make(memory, params, axis, &p->filter));
    if (params->mode == RESIZE_NEAREST)
        return NULL;
    NEW(memory, p->weights, (size_t)(p->out * p->filter.width));
    for (int64_t i = 0; i < p->out * p->filter.width; i++)
        p->weights[i] = (float)p->filter.weights[i];
    return NULL;
}

static tarn_status *prepare_resize(prepare_context *context, step *s) {
    const resize_params *params = s->call.params;
    const tensor *x = &s->call.in[0];
    if (params->mapping == MAP_CROP || (params->mode != RESIZE_NEAREST && x->type != TARN_FLOAT32))
        return declined();
    resizer *r;
    NEW(context->memory, r, 1);
    int rank = x->shape.rank;
    shape now = x->shape;
    for (int a = 0; a < rank; a++)
        now.dims[a] = x->shape.dims[layout_axis(x->layout, rank, a)];
    /* Shrink from the outside in, then grow from the inside out. The innermost pass, which is the
     * slowest, then sees the least data. */
    int64_t largest[2] = {0};
    for (int turn = 0; turn < 2 * rank; turn++) {
        int position = turn < rank ? turn : 2 * rank - 1 - turn;
        int axis = layout_axis(x->layout, rank, position);
        bool shrinks = params->axes[axis].out < params->axes[axis].in;
        if (resize_keeps_axis(params, axis) || shrinks != (turn < rank))
            continue;
        if (r->count)
            largest[(r->count - 1) % 2] = max_i64(largest[(r->count - 1) % 2], shape_count(&now));
        TRY(make_pass(context->memory, s, position, &now, &r->passes[r->count++]));
    }
    for (int i = 0; i < 2; i++)
        TRY(scratch_reserve(s, largest[i], 1, tarn_dtype_size(x->type), &r->buffers[i]));
    step_use_layout(s, x->layout);
    s->is_view = !r->count;
    s->state = r;
    s->run = run_resize;
    return NULL;
}

const kernel SIMD(resize_kernels)[] = {{"Resize", prepare_resize, KERNEL_PICKS_LAYOUTS}, {0}};
