/* Softmax and LogSoftmax on float32. LogSoftmax leaves the largest term, which is 1, out of its
 * sum, as that would round away the others. */
#include "graph/ops/nn/softmax.h"
#include "backends/backend.h"
#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/reduction/folds.h"
#include "base/parallel.h"

/* A long sum is made in pieces, to keep its precision. */
enum { PIECE = 256 * LANES, COLUMNS = 256, LONGEST_TRANSPOSED = 24, ROWS_AT_ONCE = 8, AT_ONCE = 4 };

/* With `y`, it stores the terms. With `ones`, it counts there those that are 1 and leaves them out.
 */
INLINE double sum_terms(const float *x, int64_t count, float largest, float *y, double *ones) {
    double total = 0;
    for (int64_t at = 0; at < count; at += PIECE) {
        int64_t i = at, end = min_i64(at + PIECE, count);
        vfloat sum = {0};
        vint ties = {0};
        /* Several vectors at a time, so that the steps of one fill the waits of the others. */
        for (; i + AT_ONCE * LANES <= end; i += AT_ONCE * LANES) {
            vfloat terms[AT_ONCE];
            UNROLLED for (int k = 0; k < AT_ONCE; k++) terms[k] =
                vexp_below(vload(x + i + k * LANES) - largest);
            UNROLLED for (int k = 0; k < AT_ONCE; k++) {
                vint is_one = ones ? vload(x + i + k * LANES) - largest == 0 : (vint){0};
                ties -= is_one;
                sum += (vfloat)((vint)terms[k] & ~is_one);
                if (y)
                    vstore(y + i + k * LANES, terms[k]);
            }
        }
        for (; i < end; i += LANES) {
            int64_t n = min_i64(LANES, end - i);
            vfloat v = vselect(vlane_numbers() < (int32_t)n, vload_lanes(x + i, n) - largest,
                               vsplat(-INFINITY));
            vfloat term = vexp_below(v);
            if (y)
                vstore_lanes(y + i, term, n);
            ties -= v == 0;
            sum += ones ? (vfloat)((vint)term & ~(v == 0)) : term;
        }
        total += vsum(sum);
        if (ones)
            *ones += vsum(vto_float(ties));
    }
    return total;
}

double SIMD(sum_exponentials)(const float *x, int64_t count, float largest) {
    return sum_terms(x, count, largest, NULL, NULL);
}

__attribute__((nonnull)) static void softmax_row(const float *x, float *y, int64_t count,
                                                 float largest, bool logarithm) {
    if (logarithm) {
        double ones = 0, others = sum_terms(x, count, largest, NULL, &ones);
        /* log1p is several times slower than log. */
        double rest = ones - 1 + others;
        float shift = (float)(rest < 0x1p-25 ? rest : log(1 + rest));
        FOR_VECTORS(count, vstore_lanes(y + i, vload_lanes(x + i, n) - largest - shift, n));
    } else {
        float scale = 1 / (float)sum_terms(x, count, largest, y, NULL);
        FOR_VECTORS(count, vstore_lanes(y + i, vload_lanes(y + i, n) * scale, n));
    }
}

void SIMD(softmax_span)(const float *x, float *y, int64_t count, bool logarithm) {
    softmax_row(x, y, count, (float)SIMD(fold_span)(FOLD_MAX, x, count, 0), logarithm);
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
            vfloat v = vload_lanes(x + at + i, n) - largest[k], e = vexp_below(v);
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

/* Short rows become columns for the while. */
static void softmax_short_rows(const softmax_params *p, const float *x, float *y, int64_t rows) {
    enum { WIDTH = COLUMNS / 2 };
    float columns[LONGEST_TRANSPOSED * WIDTH];
    softmax_params across = {p->kind, 1, p->length, WIDTH};
    int64_t length = p->length;
    for (int64_t row = 0; row < rows; row += WIDTH, x += WIDTH * length, y += WIDTH * length) {
        int64_t count = min_i64(WIDTH, rows - row);
        for (int64_t i = 0; i < count; i += LANES)
            SIMD(rows_to_lanes)
        (x + i * length, min_i64(LANES, count - i), length, length, columns + i, WIDTH);
        softmax_columns(&across, columns, columns, round_up(count, LANES));
        for (int64_t i = 0; i < count; i += LANES)
            SIMD(lanes_to_rows)
        (columns + i, WIDTH, min_i64(LANES, count - i), length, length, y + i * length);
    }
}

static void softmax_rows(const softmax_params *p, const float *x, float *y, int64_t rows) {
    int64_t length = p->length, together = length <= COLUMNS ? ROWS_AT_ONCE : 1;
    for (int64_t row = 0; row < rows; row += together) {
        double largest[ROWS_AT_ONCE];
        int64_t count = min_i64(together, rows - row);
        SIMD(fold_rows)(FOLD_MAX, x, count, length, length, NULL, largest);
        for (int64_t i = 0; i < count; i++, x += length, y += length)
            softmax_row(x, y, length, (float)largest[i], p->kind == SOFTMAX_LOG);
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
    if (p->inner == 1) {
        bool are_short = p->length <= LONGEST_TRANSPOSED && end - begin >= LANES;
        (are_short ? softmax_short_rows : softmax_rows)(p, job->x + begin * p->length,
                                                        job->y + begin * p->length, end - begin);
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
    {"softmax", prepare_softmax, KERNEL_PICKS_LAYOUTS, PRIORITY_NARROWEST},
    {0},
};
