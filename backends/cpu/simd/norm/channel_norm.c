/* BatchNormalization and LRN on float32. */
#include "graph/ops/nn/channel_norm.h"
#include "backends/backend.h"
#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "base/parallel.h"
#include "base/walk.h"

/* e to this power, or to its negative, is a normal float32. */
#define LARGEST_EXPONENT 80.0f

typedef struct batch_norm {
    const call *call;
    walk walk; /* the elements, and their channel */
    float *scale, *shift;
    bool constant;   /* `scale` and `shift` are known before the run */
    float low, high; /* an activation that is a clamp needs no pass of its own */
    unary activation;
} batch_norm;

static void find_affines(const batch_norm *b, const call *c) {
    const batch_norm_params *p = c->params;
    for (int64_t channel = 0; channel < p->channels; channel++) {
        affine a = batch_norm_affine(c->in, p->epsilon, channel);
        b->scale[channel] = (float)a.scale;
        b->shift[channel] = (float)a.shift;
    }
}

/* Where a vector is a whole cache line, every store that is not aligned costs two. */
INLINE void scale_plane(const float *x, float *y, int64_t count, vfloat scale, vfloat shift,
                        float low, float high) {
    int64_t head =
        VECTOR_BYTES < 64 ? 0 : min_i64(count, (int64_t)(-(uintptr_t)y % 64 / sizeof *y));
    if (head)
        vstore_part(y, vclamp(vfma(vload_part(x, head), scale, shift), low, high), head);
    x += head, y += head;
    FOR_VECTORS(
        count - head,
        vstore_lanes(y + i, vclamp(vfma(vload_lanes(x + i, n), scale, shift), low, high), n));
}

static void batch_norm_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const batch_norm *b = context;
    float low = b->low, high = b->high;
    int64_t channel_step = walk_step(&b->walk, 1);
    for (cursor c = cursor_start(&b->walk, begin, end); c.length; cursor_next(&b->walk, &c)) {
        const float *scale = b->scale + c.offset[1], *shift = b->shift + c.offset[1];
        vfloat one_scale = vsplat(*scale), one_shift = vsplat(*shift);
        const float *x = (const float *)b->call->in[0].data + c.offset[0];
        float *y = (float *)b->call->out[0].data + c.offset[0];
        if (channel_step)
            FOR_VECTORS(c.length, {
                vfloat v = vfma(vload_lanes(x + i, n), vload_lanes(scale + i, n),
                                vload_lanes(shift + i, n));
                vstore_lanes(y + i, vclamp(v, low, high), n);
            });
        else
            scale_plane(x, y, c.length, one_scale, one_shift, low, high);
        if (b->activation.function != UNARY_None)
            SIMD(unary_span)(&b->activation, y, y, c.length);
    }
}

static tarn_status *run_batch_norm(step *s) {
    batch_norm *b = s->state;
    b->call = &s->call;
    if (!b->constant)
        find_affines(b, &s->call);
    parallel_for(tensor_count(s->call.out), 1, batch_norm_range, b);
    return NULL;
}

static void set_activation(batch_norm *b, unary u) {
    bool clip = u.function == UNARY_Clip, relu = u.function == UNARY_Relu;
    b->low = clip ? u.a : relu ? 0 : -INFINITY;
    b->high = clip ? u.b : INFINITY;
    b->activation = clip || relu ? (unary){UNARY_None} : u;
}

static tarn_status *prepare_batch_norm(prepare_context *context, step *s) {
    call *c = &s->call;
    const batch_norm_params *p = c->params;
    if (c->in[0].type != TARN_FLOAT32 || p->training || p->per_element)
        return declined();
    batch_norm *b;
    NEW(context->memory, b, 1);
    NEW(context->memory, b->scale, (size_t)p->channels);
    NEW(context->memory, b->shift, (size_t)p->channels);
    set_activation(b, s->call.fused.activation);
    b->constant = true;
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        b->constant &= c->in[i].constancy != VARIABLE;
        s->unaligned_inputs |= INPUT(i);
    }
    if (b->constant)
        find_affines(b, c);
    tensor x = {.layout = c->in[0].layout, .shape = {3, {p->outer, p->channels, p->inner}}};
    b->walk = walk_broadcast(&x, &(tensor){.shape = {2, {p->channels, 1}}}, 1);
    c->out[0].layout = x.layout;
    s->in_place_inputs = INPUT(0);
    s->state = b;
    s->run = run_batch_norm;
    return NULL;
}

/* A plane of `inner` results, which reads channels `first` to `last`, counted from its own. */
static void lrn_in_double(const lrn_params *p, const float *x, float *y, int64_t first,
                          int64_t last, int64_t inner) {
    walk window = {1, {last - first + 1}, {{inner}}};
    for (int64_t i = 0; i < inner; i++) {
        double squares = SIMD(sum_in_double)(FOLD_SQUARE, &window, x + first * inner + i, 0);
        y[i] = (float)(x[i] / pow(p->bias + p->alpha / (double)p->size * squares, p->beta));
    }
}

static void lrn_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    lrn_params p = *(const lrn_params *)c->params;
    const shape *in = &c->in[0].shape;
    int64_t channels = in->dims[1], inner = shape_span(in, 2, in->rank);
    float weight = p.alpha / (float)p.size;
    for (int64_t plane = begin; plane < end; plane++) {
        int64_t channel = plane % channels;
        int64_t first = -min_i64(channel, (p.size - 1) / 2);
        int64_t last = min_i64(channels - 1 - channel, p.size / 2);
        const float *x = (const float *)c->in[0].data + plane * inner;
        float *y = (float *)c->out[0].data + plane * inner;
        vint sound = ~(vint){0};
        FOR_VECTORS(inner, {
            vfloat squares = {0};
            for (int64_t k = first; k <= last; k++) {
                vfloat v = vload_lanes(x + k * inner + i, n);
                squares = vfma(v, v, squares);
            }
            vfloat base = p.bias + weight * squares, exponent = -p.beta * vlog(base);
            sound &= (base > LEAST_SOUND_SQUARES) & (vabs(exponent) < LARGEST_EXPONENT);
            vstore_lanes(y + i, vload_lanes(x + i, n) * vexp(exponent), n);
        });
        if (vany(~sound))
            lrn_in_double(c->params, x, y, first, last, inner);
    }
}

static tarn_status *run_lrn(step *s) {
    const shape *in = &s->call.in[0].shape;
    parallel_for(shape_span(in, 0, 2), 8 * shape_span(in, 2, in->rank), lrn_range, &s->call);
    return NULL;
}

static tarn_status *prepare_lrn(prepare_context *context, step *s) {
    (void)context;
    const lrn_params *p = s->call.params;
    /* The power goes through a logarithm, so its base must be positive. */
    if (s->call.in[0].type != TARN_FLOAT32 || !(p->bias > 0 && p->alpha >= 0 && p->beta > 0))
        return declined();
    s->run = run_lrn;
    return NULL;
}

const kernel SIMD(channel_norm_kernels)[] = {
    {"BatchNormalization", prepare_batch_norm, KERNEL_PICKS_LAYOUTS},
    {"LRN", prepare_lrn},
    {0},
};
