#include "backends/cpu/simd/resize/resize.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

static bool fits_lanes(const pass *p) {
    for (int64_t o = 0; o < p->out; o++) {
        int64_t distance = p->filter.spans[o].first - p->filter.spans[o / LANES * LANES].first;
        if (distance < 0 || distance >= LANES)
            return false;
    }
    return p->inner_bytes == sizeof(float);
}

static tarn_status *tabulate_lanes(region *memory, pass *p) {
    for (int64_t o = 0; o < p->out; o++)
        p->most_taps = max_i64(p->most_taps, p->filter.spans[o].count);
    int64_t pitch = (2 + p->most_taps) * LANES;
    NEW(memory, p->lanes, (size_t)(ceil_div(p->out, LANES) * pitch));
    NEW(memory, p->firsts, (size_t)ceil_div(p->out, LANES));
    for (int64_t o = 0; o < p->out; o++) {
        resize_span span = p->filter.spans[o];
        /* With one tap, the last vectors can end where the line does. */
        if (o % LANES == 0)
            p->firsts[o / LANES] =
                p->most_taps > 1 ? span.first : clamp_i64(p->in - LANES, 0, span.first);
        int32_t *own = p->lanes + o / LANES * pitch + o % LANES;
        own[0] = (int32_t)(span.first - p->firsts[o / LANES]);
        own[LANES] = (int32_t)span.count;
        for (int64_t j = 0; p->weights && j < span.count; j++)
            memcpy(own + (2 + j) * LANES, p->weights + o * p->filter.width + j, sizeof(float));
    }
    return NULL;
}

/* Resizes the axis at `position` of `now`, which is a slab in memory order. */
static tarn_status *make_pass(region *memory, const step *s, int position, int64_t size, shape *now,
                              pass *p) {
    const resize_params *params = s->call.params;
    int axis = layout_axis(s->call.in[0].layout, now->rank, position);
    *p = (pass){shape_span(now, 0, position),
                params->axes[axis].in,
                params->axes[axis].out,
                shape_span(now, position + 1, now->rank) * size,
                axis,
                .copies = 1};
    now->dims[position] = p->out;
    TRY(resize_filter_make(memory, params, axis, &p->filter));
    NEW(memory, p->outside, (size_t)p->out);
    for (int64_t o = 0; o < p->out; o++) {
        p->outside[o] = !p->filter.spans[o].count;
        p->filter.spans[o].count += p->outside[o];
    }
    if (params->mode != RESIZE_NEAREST) {
        NEW(memory, p->weights, (size_t)(p->out * p->filter.width));
        for (int64_t i = 0; i < p->out * p->filter.width; i++)
            p->weights[i] = (float)p->filter.weights[i];
    }
    return size == sizeof(float) && fits_lanes(p) ? tabulate_lanes(memory, p) : NULL;
}

/* Whether `next` only writes each line that `p` makes a few times in a row. */
static bool repeats_lines(const pass *p, const pass *next) {
    if (!p->lanes || p->weights || p->copies > 1 || next->inner_bytes != p->out * p->inner_bytes ||
        next->out % next->in)
        return false;
    for (int64_t o = 0; o < next->out; o++) {
        if (next->outside[o] || next->filter.spans[o].first != o / (next->out / next->in))
            return false;
    }
    return true;
}

/* The result of stage `index` goes to a buffer, and has `count` elements for each slab. */
static void need_room(int64_t *largest, int index, int64_t count) {
    if (index >= 0)
        largest[index % 2] = max_i64(largest[index % 2], count);
}

static tarn_status *reserve_buffers(step *s, resizer *r, const int64_t *largest, int64_t size) {
    enum { CACHED_ELEMENTS = 1 << 13, SLABS_PER_THREAD = 4 };
    int64_t together = max_i64(CACHED_ELEMENTS / max_i64(r->slab_in, r->slab_out), 1);
    bool shares_slabs = r->slabs > together && (parallel_threads() == 1 ||
                                                r->slabs >= SLABS_PER_THREAD * parallel_threads());
    r->together = shares_slabs ? together : r->slabs;
    for (int i = 0; i < 2; i++) {
        int64_t elements = round_up(largest[i] * r->together, MEMORY_ALIGNMENT);
        TRY(scratch_reserve(s, shares_slabs ? parallel_threads() : 1, elements, (size_t)size,
                            &r->buffers[i]));
        r->buffer_bytes[i] = (size_t)(elements * size);
    }
    return NULL;
}

static tarn_status *prepare_resize(prepare_context *context, step *s) {
    const resize_params *params = s->call.params;
    const tensor *x = &s->call.in[0];
    bool converts = params->mode != RESIZE_NEAREST && x->type != TARN_FLOAT32;
    if ((converts || params->mapping == MAP_CROP) && !dtype_in(x->type, TYPES_BYTE | TYPE(FLOAT32)))
        return declined();
    resizer *r;
    NEW(context->memory, r, 1);
    *r = (resizer){.converts = converts, .slabs = 1};
    int rank = x->shape.rank;
    shape now = x->shape;
    for (int a = 0, leads = true; a < rank; a++) {
        int axis = layout_axis(x->layout, rank, a);
        leads &= resize_keeps_axis(params, axis);
        now.dims[a] = leads ? 1 : x->shape.dims[axis];
        r->slabs *= leads ? x->shape.dims[axis] : 1;
    }
    r->slab_in = shape_count(&now);
    /* Shrink from the outside in, then grow from the inside out. The innermost pass, which is the
     * slowest, then sees the least data. */
    int64_t largest[2] = {0}, size = (int64_t)(converts ? sizeof(float) : tarn_dtype_size(x->type));
    for (int turn = 0; turn < 2 * rank; turn++) {
        int position = turn < rank ? turn : 2 * rank - 1 - turn;
        int axis = layout_axis(x->layout, rank, position);
        bool shrinks = params->axes[axis].out < params->axes[axis].in;
        if (resize_keeps_axis(params, axis) || shrinks != (turn < rank))
            continue;
        need_room(largest, r->count + converts - 1, shape_count(&now));
        TRY(make_pass(context->memory, s, position, size, &now, &r->passes[r->count]));
        pass *last = &r->passes[r->count];
        if (r->count && repeats_lines(last - 1, last))
            last[-1].copies = last->out / last->in;
        else
            r->count++;
    }
    r->slab_out = shape_count(&now);
    if (converts)
        need_room(largest, r->count, r->slab_out);
    step_use_layout(s, x->layout);
    s->is_view = !r->count;
    s->state = r;
    s->run = SIMD(run_resize);
    return reserve_buffers(s, r, largest, size);
}

const kernel SIMD(resize_kernels)[] = {{"Resize", prepare_resize, KERNEL_PICKS_LAYOUTS}, {0}};
