/* Max and average pooling, where oneDNN has generated code and keeps the rules of
 * docs/pooling.md. */
#include "backends/cpu/reference/pool.h"

#include "backends/cpu/onednn/primitive.h"
#include "base/parallel.h"

#include <math.h>
#include <string.h>

/* oneDNN sums a window in order, and unrolls code over its width. */
enum { MOST_TAPS = 4096, WIDEST_WINDOW = 256 };

typedef struct scan {
    const float *values;
    atomic_bool found;
} scan;

static void find_unordered(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    scan *s = context;
    const float *values = s->values;
    int found = 0;
#pragma omp simd reduction(| : found) simdlen(16)
    for (int64_t i = begin; i < end; i++)
        found |= values[i] > -INFINITY ? 0 : -1;
    if (found)
        s->found = true;
}

/* oneDNN's maximum starts from -FLT_MAX and skips NaN. */
static bool would_lose_values(const pool *p, const tensor *x) {
    if (p->kind != POOL_MAX || x->type != TARN_FLOAT32)
        return false;
    scan s = {x->data};
    parallel_for(tensor_count(x), 1, find_unordered, &s);
    return s.found;
}

static tarn_status *run_pool(step *s) {
    const pool *p = &((const pool_params *)s->call.params)->pool;
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    if (!would_lose_values(p, x))
        return primitive_run(s->state,
                             (operands){x->data, .target = y->data, .scratch = s->scratch});
    pool in_memory = pool_in_layout(p, LAYOUT_CHANNELS_LAST);
    reference_pool(&in_memory, x->type, x->data, y->data, NULL);
    return NULL;
}

/* Declines windows that are dilated, long, or wholly in padding. */
static tarn_status *choose_algorithm(const pool *p, dnnl_alg_kind_t *algorithm) {
    bool padded = false, overhangs = false;
    int64_t window_size = 1;
    for (int i = 2; i < p->rank; i++) {
        const window_axis *a = &p->axes[i];
        int64_t reach = window_reach(a);
        if (window_extent(a) != a->kernel || a->kernel > WIDEST_WINDOW ||
            max_i64(a->pad_begin, reach) >= a->kernel)
            return declined();
        window_size *= a->kernel;
        padded |= a->pad_begin > 0 || min_i64(a->pad_end, reach) > 0;
        overhangs |= reach > a->pad_end;
    }
    /* oneDNN cannot tell ceil_mode's overhang from padding: it counts both or neither. */
    bool counts_padding = p->kind == POOL_AVERAGE && p->count_padding && padded;
    if (p->kind == POOL_LP || window_size > MOST_TAPS || (counts_padding && overhangs))
        return declined();
    *algorithm = p->kind == POOL_MAX ? dnnl_pooling_max
                 : counts_padding    ? dnnl_pooling_avg_include_padding
                                     : dnnl_pooling_avg_exclude_padding;
    return NULL;
}

static tarn_status *prepare_pool(prepare_context *context, step *s) {
    call *c = &s->call;
    const pool *p = &((const pool_params *)c->params)->pool;
    region *r = context->memory;
    /* Only channels-last has generated code everywhere, and it does not repay two reorders. */
    if (c->in[0].layout != LAYOUT_CHANNELS_LAST && context->kernels != TARN_KERNELS_ONEDNN)
        return declined();
    if (tensor_present(call_output(c, 1)) || p->rank < 3 || !window_is_identity(&p->axes[0]) ||
        !window_is_identity(&p->axes[1]))
        return declined();
    /* With less than a vector of channels, its masked stores fault beside an unmapped page. */
    if (dtype_in(c->in[0].type, TYPES_BYTE) && p->axes[1].in < 32)
        return declined();
    onednn_window w;
    dnnl_alg_kind_t algorithm = dnnl_alg_kind_undef;
    dnnl_memory_desc_t source, target;
    dnnl_primitive_attr_t attributes;
    TRY(onednn_window_from(p->axes + 2, p->rank - 2, &w));
    TRY(choose_algorithm(p, &algorithm));
    TRY(onednn_image_format(r, &c->in[0], LAYOUT_CHANNELS_LAST, &source));
    TRY(onednn_image_format(r, &c->out[0], LAYOUT_CHANNELS_LAST, &target));
    TRY(onednn_attributes(r, NULL, &attributes));
    primitive *made;
    NEW(r, made, 1);
    TRY(primitive_create(r, made,
                         dnnl_pooling_forward_primitive_desc_create(
                             &made->choice, onednn_engine(), dnnl_forward_inference, algorithm,
                             source, target, w.strides, w.kernel, w.gaps, w.pads_before,
                             w.pads_after, attributes)));
    if (!strstr(made->name, "jit"))
        return declined();
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->state = made;
    s->run = run_pool;
    s->scratch_bytes = made->scratch_bytes;
    s->detail = made->name;
    return NULL;
}

/* It visits every tap of every window, a third more slowly than our kernel. Setting a window up
 * costs two taps, and the search for a NaN before a maximum two for each input. */
static double pool_cost(const prepare_context *context, const call *c) {
    (void)context;
    const pool *p = &((const pool_params *)c->params)->pool;
    double taps = 1;
    for (int i = 0; i < p->rank; i++)
        taps *= (double)p->axes[i].kernel;
    bool searches = p->kind == POOL_MAX && c->in->type == TARN_FLOAT32;
    return (double)tensor_count(c->out) * (taps * 4 / 3 + 2) +
           2.0 * searches * (double)tensor_count(c->in);
}

const kernel onednn_pool_kernels[] = {
    {"pool", prepare_pool, KERNEL_PICKS_LAYOUTS, .cost = pool_cost},
    {0},
};
