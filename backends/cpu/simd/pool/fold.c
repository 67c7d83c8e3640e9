/* Pools long windows of adjacent floats, such as a global pool's, with vectors along each. Four
 * windows go together, from one row or from four, and share the reduction across lanes. */
#include "backends/cpu/simd/pool/shuffle.h"

enum {
    PAIRWISE_TAPS = 256 * LANES,
    /* Longer windows are read one at a time, in the order of memory. */
    TOGETHER_TAPS = 256,
};

typedef float quad __attribute__((vector_size(16)));

/* At least LANES taps of each window. The last vector overlaps the one before. */
INLINE void fold_lanes(pool_op op, const float *const *x, int windows, int64_t taps,
                       vfloat *lanes) {
    vint fresh = vlane_numbers() >= (int32_t)(-taps & (LANES - 1));
    UNROLLED for (int w = 0; w < windows; w++) lanes[w] =
        vselect(fresh, vload(x[w] + taps - LANES), neutral(op));
    int64_t i = 0;
    for (; i + 2 * LANES < taps; i += 2 * LANES) {
        UNROLLED for (int w = 0; w < windows; w++) lanes[w] =
            combine_two(op, lanes[w], vload(x[w] + i), vload(x[w] + i + LANES));
    }
    if (i + LANES < taps) {
        UNROLLED for (int w = 0; w < windows; w++) lanes[w] =
            combine(op, lanes[w], vload(x[w] + i));
    }
}

/* One window of any length. Halving keeps a long sum accurate. */
static vfloat fold_one(pool_op op, const float *x, int64_t taps) {
    if (taps > PAIRWISE_TAPS) {
        int64_t half = taps / 2 / LANES * LANES;
        vfloat first = fold_one(op, x, half);
        return combine(op, first, fold_one(op, x + half, taps - half));
    }
    if (taps < LANES)
        return vselect(vlane_numbers() < (int32_t)taps, vload_part(x, taps), neutral(op));
    vfloat lanes = neutral(op);
    WITH_OP(op, takes_plain_floats(each), fold_lanes, &x, 1, taps, &lanes);
    return lanes;
}

/* Element w is the result of all of `lanes[w]`. */
INLINE quad across_lanes(pool_op op, vfloat lanes[4]) {
    vfloat low = combine(op, alternate(4, lanes[0], lanes[1], false),
                         alternate(4, lanes[0], lanes[1], true));
    vfloat high = combine(op, alternate(4, lanes[2], lanes[3], false),
                          alternate(4, lanes[2], lanes[3], true));
    vfloat v = combine_quads(
        op, combine(op, alternate(4, low, high, false), alternate(4, low, high, true)));
    return (quad){v[0], v[1], v[2], v[3]};
}

/* At least four outputs of each row, with no tap in the padding. */
INLINE void fold_along(pool_op op, const pool_job *job, pool_range outputs) {
    const window_axis *a = &job->axis;
    int64_t step = a->stride, taps = a->kernel;
    float divisor = divisor_at(job, outputs.begin);
    for (int64_t plane = 0; plane < job->planes; plane++) {
        const float *row = (const float *)job->src + plane * a->in;
        float *y = (float *)job->dst + plane * a->out;
        for (int64_t next = outputs.begin; next < outputs.end; next += 4) {
            int64_t o = min_i64(next, outputs.end - 4);
            const float *x = row + (o * step - a->pad_begin);
            vfloat lanes[4];
            fold_lanes(op, (const float *[]){x, x + step, x + 2 * step, x + 3 * step}, 4, taps,
                       lanes);
            quad results = across_lanes(op, lanes);
            if (op == POOL_OP_MEAN)
                results /= divisor;
            memcpy(y + o, &results, sizeof results);
        }
    }
}

INLINE void fold_across(pool_op op, const pool_job *job, pool_range outputs) {
    const window_axis *a = &job->axis;
    int64_t in = a->in, out = a->out, planes = job->planes;
    for (int64_t o = outputs.begin; o < outputs.end; o++) {
        taps t = window_taps(a, o);
        const float *first = (const float *)job->src + (t.count ? t.first : 0);
        float *y = (float *)job->dst + o, divisor = divisor_at(job, o);
        bool together = t.count >= LANES && t.count <= TOGETHER_TAPS;
        for (int64_t plane = 0; plane < planes; plane += 4) {
            int64_t count = min_i64(planes - plane, 4);
            const float *x = first + plane * in;
            vfloat lanes[4];
            if (together && count == 4) {
                fold_lanes(op, (const float *[]){x, x + in, x + 2 * in, x + 3 * in}, 4, t.count,
                           lanes);
            } else {
                UNROLLED for (int w = 0; w < 4; w++) lanes[w] =
                    w < count ? fold_one(op, x + w * in, t.count) : neutral(op);
            }
            quad results = across_lanes(op, lanes);
            if (op == POOL_OP_MEAN)
                results /= divisor;
            if (out == 1 && count == 4) {
                memcpy(y + plane, &results, sizeof results);
            } else {
                for (int w = 0; w < count; w++)
                    y[(plane + w) * out] = results[w];
            }
        }
    }
}

void SIMD(pool_fold)(const pool_job *job) {
    const window_axis *a = &job->axis;
    pool_range along = pool_interior(a);
    if (along.end - along.begin >= 4 && a->kernel >= LANES && a->kernel <= TOGETHER_TAPS)
        WITH_OP(job->op, takes_plain_floats(each), fold_along, job, along)
    else
        along.begin = along.end = 0;
    const pool_range rest[] = {{0, along.begin}, {along.end, a->out}};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        WITH_OP(job->op, takes_plain_floats(each), fold_across, job, rest[i])
}
