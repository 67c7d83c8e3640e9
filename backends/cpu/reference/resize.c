/* Resize, one output at a time, over all axes at once. */
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "base/parallel.h"
#include "graph/ops/nn/resize_filter.h"

#include <math.h>
#include <string.h>

/* Integers are rounded and saturated, as a cubic filter overshoots. */
static double representable(tarn_dtype type, double x) {
    if (!dtype_in(type, TYPES_INTEGER))
        return x;
    bool is_signed = dtype_in(type, TYPES_SIGNED);
    double limit = ldexp(1, dtype_bits(type) - is_signed);
    return fmin(fmax(nearbyint(x), is_signed ? -limit : 0), limit - 1);
}

/* The filters of axes `axis` and up, applied to the block that starts at `offset`. */
static double interpolate(const step *s, const int64_t *index, int axis, int64_t offset) {
    const tensor *x = &s->call.in[0];
    if (axis == x->shape.rank)
        return element_get(x, offset);
    const resize_filter *f = (const resize_filter *)s->state + axis;
    resize_span span = f->spans[index[axis]];
    double sum = 0;
    for (int64_t j = 0; j < span.count; j++)
        sum += f->weights[index[axis] * f->width + j] *
               interpolate(s, index, axis + 1, offset * x->shape.dims[axis] + span.first + j);
    return sum;
}

static void resize_elements(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const resize_params *p = s->call.params;
    const resize_filter *filters = s->state;
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    int64_t index[MAX_RANK] = {0};
    unravel_index(begin, y->shape.dims, y->shape.rank, index);
    for (int64_t o = begin; o < end; o++, next_index(index, y->shape.dims, y->shape.rank)) {
        int64_t first = 0;
        bool outside = false;
        for (int a = 0; a < y->shape.rank; a++) {
            first = first * x->shape.dims[a] + filters[a].spans[index[a]].first;
            outside |= !filters[a].spans[index[a]].count;
        }
        if (outside)
            element_put(y, o, representable(y->type, p->outside_value));
        else if (p->mode == RESIZE_NEAREST)
            memcpy(tensor_at(y, o), tensor_at(x, first), tarn_dtype_size(y->type));
        else
            element_put(y, o, representable(y->type, interpolate(s, index, 0, 0)));
    }
}

static tarn_status *run_resize(step *s) {
    parallel_for(tensor_count(&s->call.out[0]), 16, resize_elements, s);
    return NULL;
}

static tarn_status *prepare_resize(prepare_context *context, step *s) {
    resize_filter *filters;
    NEW(context->memory, filters, MAX_RANK);
    for (int a = 0; a < s->call.in[0].shape.rank; a++)
        TRY(resize_filter_make(context->memory, s->call.params, a, &filters[a]));
    s->state = filters;
    s->run = run_resize;
    return NULL;
}

const kernel reference_resize_kernels[] = {{"Resize", prepare_resize}, {0}};
