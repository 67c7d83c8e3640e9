/* Softmax and LogSoftmax on float32. LogSoftmax leaves the largest term, which is 1, out of its
 * sum, as that would round away the others. */
#include "graph/ops/nn/softmax.h"
#include "backends/backend.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "base/parallel.h"

/* A long sum is made in pieces, to keep its precision. */
enum { PIECE = 256 * LANES, COLUMNS = 256 };

void SIMD(softmax_span)(const float *x, float *y, int64_t count, bool logarithm) {
    float largest = (float)SIMD(fold_span)(FOLD_MAX, x, count, 0);
    double total = 0, ones = 0;
    for (int64_t at = 0; at < count; at += PIECE) {
        vfloat sum = {0}, ties = {0};
        FOR_VECTORS(min_i64(PIECE, count - at), {
            vfloat v = vload_lanes(x + at + i, n) - largest;
            if (n != LANES)
                v = vselect(vlane_numbers() < (int32_t)n, v, vsplat(-INFINITY));
            vfloat e = vexp(v);
            if (logarithm) {
                ties += vselect(v == 0, e, vsplat(0));
                e = vselect(v == 0, vsplat(0), e);
            }
            sum += e;
            vstore_lanes(y + at + i, logarithm ? v : e, n);
        });
        total += vsum(sum);
        ones += logarithm ? vsum(ties) : 0;
    }
    vfloat scale = vsplat(logarithm ? 1 : 1 / (float)total);
    vfloat shift = vsplat(logarithm ? -log1pf((float)(ones - 1 + total)) : 0);
    FOR_VECTORS(count, vstore_lanes(y + i, vfma(vload_lanes(y + i, n), scale, shift), n));
}

/* For x of 0 or more. The quotient makes up for what the sum loses. */
INLINE vfloat vlog1p(vfloat x) {
    vfloat sum = 1 + x;
    return vlog(sum) + (x - (sum - 1)) / sum;
}

/* Up to COLUMNS softmaxes that lie side by side. */
static void softmax_columns(const softmax_params *p, const float *x, float *y, int64_t count) {
    vfloat largest[COLUMNS / LANES], sum[COLUMNS / LANES] = {{0}}, lost[COLUMNS / LANES] = {{0}};
    vint met_largest[COLUMNS / LANES] = {{0}};
    bool logarithm = p->kind == SOFTMAX_LOG;
    int64_t inner = p->inner, end = p->length * inner;
    for (int64_t k = 0; k < COLUMNS / LANES; k++)
        largest[k] = vsplat(-INFINITY);
    /* A NaN that the maximum loses still reaches the sum. */
    for (int64_t at = 0; at < end; at += inner)
        FOR_VECTORS(count,
                    largest[i / LANES] = vmax(vload_lanes(x + at + i, n), largest[i / LANES]));
    for (int64_t at = 0; at < end; at += inner) {
        FOR_VECTORS(count, {
            int64_t k = i / LANES;
            vfloat v = vload_lanes(x + at + i, n) - largest[k], e = vexp(v);
            if (logarithm) {
                e = vselect((v == 0) & ~met_largest[k], vsplat(0), e);
                met_largest[k] |= v == 0;
            }
            /* Kahan's sum. */
            vfloat term = e - lost[k], next = sum[k] + term;
            lost[k] = next - sum[k] - term;
            sum[k] = next;
            vstore_lanes(y + at + i, logarithm ? v : e, n);
        });
    }
    for (int64_t k = 0; k * LANES < count; k++)
        sum[k] = logarithm ? vlog1p(sum[k]) : 1 / sum[k];
    for (int64_t at = 0; at < end; at += inner) {
        FOR_VECTORS(count, {
            vfloat v = vload_lanes(y + at + i, n);
            vstore_lanes(y + at + i, logarithm ? v - sum[i / LANES] : v * sum[i / LANES], n);
        });
    }
}

typedef struct softmax_job {
    softmax_params params; /* with the axes as they lie in memory */
    const float *x;
    float *y;
} softmax_job;

static void softmax_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const softmax_job *job = context;
    const softmax_params *p = &job->params;
    for (int64_t row = begin; row < end && p->inner == 1; row++) {
        int64_t at = row * p->length;
        SIMD(softmax_span)(job->x + at, job->y + at, p->length, p->kind == SOFTMAX_LOG);
    }
    while (begin < end && p->inner > 1) {
        int64_t column = begin % p->inner, at = (begin - column) * p->length + column;
        int64_t count = min_i64(min_i64(COLUMNS, p->inner - column), end - begin);
        softmax_columns(p, job->x + at, job->y + at, count);
        begin += count;
    }
}

static tarn_status *run_softmax(step *s) {
    const call *c = &s->call;
    softmax_job job = {*(const softmax_params *)c->params, c->in[0].data, c->out[0].data};
    softmax_params *p = &job.params;
    if (c->in[0].layout == LAYOUT_CHANNELS_LAST) {
        p->outer *= p->inner;
        p->inner = 1;
    }
    parallel_for(p->outer * p->inner, 6 * p->length, softmax_range, &job);
    return NULL;
}

static tarn_status *prepare_softmax(prepare_context *context, step *s) {
    (void)context;
    const softmax_params *p = s->call.params;
    if (s->call.in[0].type != TARN_FLOAT32 || p->kind == SOFTMAX_HARD)
        return declined();
    step_use_layout(s, p->axis == 1 && !p->flattens ? s->call.in[0].layout : LAYOUT_PLAIN);
    s->in_place_inputs = INPUT(0);
    s->run = run_softmax;
    return NULL;
}

const kernel SIMD(softmax_kernels)[] = {
    {"softmax", prepare_softmax, KERNEL_PICKS_LAYOUTS},
    {0},
};
