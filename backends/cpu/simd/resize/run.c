#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/resize/resize.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/quantization.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

/* One pass, or a conversion, from one buffer to another. */
typedef struct stage {
    const pass *pass;
    tarn_dtype type;
    const char *from;
    char *to;
} stage;

INLINE void pick_sized(const resize_span *spans, int64_t count, const char *from, char *to,
                       int64_t size) {
    for (int64_t o = 0; o < count; o++)
        memcpy(to + o * size, from + spans[o].first * size, (size_t)size);
}

static void pick(const resize_span *spans, int64_t count, const char *from, char *to,
                 int64_t size) {
    if (size == 1)
        pick_sized(spans, count, from, to, 1);
    else if (size == 3)
        pick_sized(spans, count, from, to, 3);
    else if (size == 4)
        pick_sized(spans, count, from, to, 4);
    else
        pick_sized(spans, count, from, to, size);
}

INLINE vfloat permuted(const float *from, int64_t length, int64_t first, vint distances) {
    vfloat v = __builtin_expect(first + LANES <= length, true)
                   ? vload(from + first)
                   : vload_part(from + first, max_i64(length - first, 0));
    return (vfloat)vpermute((vint)v, distances);
}

/* A whole line. */
INLINE void resize_by_lanes(const pass *p, const float *from, float *to, const bool blends) {
    const int32_t *table = p->lanes;
    const int64_t *firsts = p->firsts, length = p->in, taps = blends ? p->most_taps : 1;
    const int64_t width = p->out, copies = blends ? 1 : p->copies;
    FOR_VECTORS(width, {
        int64_t first = *firsts++;
        vint distances = vload_int(table), counts = vload_int(table + LANES);
        vfloat sum = permuted(from, length, first, distances);
        if (blends)
            sum *= vload(table + 2 * LANES);
        for (int32_t j = 1; j < taps; j++)
            sum = vselect(j < counts,
                          vfma(permuted(from, length, first + j, distances),
                               vload(table + (2 + j) * LANES), sum),
                          sum);
        for (int64_t k = 0; k < copies; k++)
            vstore_lanes(to + k * width + i, sum, n);
        table += (2 + taps) * LANES;
    });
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

INLINE vfloat blend_vector(const float *x, int64_t inner, const float *w, int64_t count,
                           int64_t n) {
    vfloat sum = vload_lanes(x, n) * w[0];
    for (int64_t j = 1; j < count; j++)
        sum = vfma(vload_lanes(x + j * inner, n), vsplat(w[j]), sum);
    return sum;
}

static void blend_rows(const pass *p, int64_t begin, int64_t end, const float *from, float *to) {
    int64_t inner = p->inner_bytes / (int64_t)sizeof(float), spilled = ceil_div(LANES, inner);
    for (int64_t o = begin; o < end; o++, to += inner) {
        resize_span span = p->filter.spans[o];
        const float *w = p->weights + o * p->filter.width, *x = from + span.first * inner;
        /* A short row's vector runs on into the next rows, which are written afterwards. */
        if (inner < LANES && o + spilled <= end && span.first + span.count - 1 + spilled <= p->in)
            vstore(to, blend_vector(x, inner, w, span.count, LANES));
        else if (span.count == 2)
            FOR_VECTORS(inner, vstore_lanes(to + i, blend_vector(x + i, inner, w, 2, n), n));
        else
            FOR_VECTORS(inner,
                        vstore_lanes(to + i, blend_vector(x + i, inner, w, span.count, n), n));
    }
}

static void run_pass(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const stage *s = context;
    const pass *p = s->pass;
    const char *from = s->from + begin / p->out * p->in * p->inner_bytes;
    for (int64_t o = begin % p->out; begin < end; o = 0, from += p->in * p->inner_bytes) {
        int64_t count = min_i64(p->out - o, end - begin);
        char *line = s->to + (begin - o) * p->copies * p->inner_bytes;
        void *to = line + o * p->inner_bytes;
        if (p->lanes && count == p->out && p->weights)
            resize_by_lanes(p, (const float *)from, to, true);
        else if (p->lanes && count == p->out)
            resize_by_lanes(p, (const float *)from, to, false);
        else if (!p->weights)
            for (int64_t k = 0; k < p->copies; k++)
                pick(p->filter.spans + o, count, from, line + (k * p->out + o) * p->inner_bytes,
                     p->inner_bytes);
        else if (p->inner_bytes == sizeof(float))
            blend_elements(p, o, o + count, (const float *)from, to);
        else
            blend_rows(p, o, o + count, (const float *)from, to);
        begin += count;
    }
}

static void widen(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const stage *s = context;
    SIMD(convert)
    (s->type, s->from + begin * (int64_t)tarn_dtype_size(s->type), TARN_FLOAT32,
     (float *)s->to + begin, end - begin);
}

/* Integers are rounded and saturated, as a cubic filter overshoots. */
static void narrow(void *context, int64_t begin, int64_t end, int thread) {
    enum { BLOCK = 1024 };
    (void)thread;
    const stage *s = context;
    float lowest = (float)quantized_lowest(s->type), highest = (float)quantized_highest(s->type),
          whole[BLOCK];
    for (int64_t at = begin; at < end; at += BLOCK) {
        const float *x = (const float *)s->from + at;
        int64_t count = min_i64(BLOCK, end - at);
        FOR_VECTORS(count, vstore(whole + i, vclamp(vload_lanes(x + i, n), lowest, highest) +
                                                 0x1.8p23f - 0x1.8p23f));
        SIMD(convert)
        (TARN_FLOAT32, whole, s->type, s->to + at * (int64_t)tarn_dtype_size(s->type), count);
    }
}

/* Within parallel_for, the loops below stay on the thread. */
static void resize_slabs(const resizer *r, int64_t first, int64_t slabs, int thread) {
    const call *c = &r->step->call;
    stage s = {.type = c->in[0].type, .to = tensor_at(c->in, first * r->slab_in)};
    for (int i = 0, stages = r->count + 2 * r->converts; i < stages; i++) {
        s.from = s.to;
        s.to =
            i + 1 < stages
                ? scratch_at(r->step, r->buffers[i % 2] + (size_t)thread * r->buffer_bytes[i % 2])
                : tensor_at(c->out, first * r->slab_out);
        if (r->converts && (i == 0 || i + 1 == stages)) {
            parallel_for(slabs * (i ? r->slab_out : r->slab_in), 1, i ? narrow : widen, &s);
            continue;
        }
        const pass *p = s.pass = &r->passes[i - r->converts];
        parallel_for_groups(slabs * p->outer * p->out, p->lanes ? p->out : 1,
                            ceil_div(p->inner_bytes, 4) * p->filter.width, run_pass, &s);
    }
}

static void resize_range(void *context, int64_t begin, int64_t end, int thread) {
    const resizer *r = context;
    for (int64_t first = begin; first < end; first += r->together)
        resize_slabs(r, first, min_i64(r->together, end - first), thread);
}

/* The passes have left something else there. */
static void fill_outside(const call *c, const pass *p) {
    const tensor *y = c->out;
    double value = ((const resize_params *)c->params)->outside_value;
    if (y->type != TARN_FLOAT32)
        value = quantized_value(y->type, value, 0);
    float stored;
    store_real(y->type, &stored, 0, value);
    walk w = {y->shape.rank};
    memcpy(w.dims, y->shape.dims, sizeof y->shape.dims);
    w.dims[p->axis] = 1;
    tensor_strides(y, w.strides[0]);
    for (int64_t o = 0; o < p->out; o++) {
        if (p->outside[o])
            copy_strided(&w, tarn_dtype_size(y->type), tensor_at(y, o * w.strides[0][p->axis]),
                         &stored);
    }
}

tarn_status *SIMD(run_resize)(step *s) {
    resizer *r = s->state;
    r->step = s;
    if (r->together == r->slabs)
        resize_slabs(r, 0, r->slabs, 0);
    else
        parallel_for(r->slabs, r->slab_in + r->slab_out, resize_range, r);
    for (int i = 0; i < r->count && ((const resize_params *)s->call.params)->mapping == MAP_CROP;
         i++)
        fill_outside(&s->call, &r->passes[i]);
    return NULL;
}
