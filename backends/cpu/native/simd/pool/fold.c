/* Pools long windows of adjacent floats, such as a global pool's, with vectors along each. */
#include "backends/cpu/native/simd/pool/combine.h"

enum { PAIRWISE_TAPS = 256 * LANES };

/* At least LANES taps. The last vector overlaps the one before, and `fresh` marks its new lanes. */
INLINE vfloat fold_lanes(pool_op op, const float *x, int64_t taps, vint fresh) {
    vfloat a = vselect(fresh, vload(x + taps - LANES), neutral(op)), b = neutral(op);
    int64_t i = 0;
    for (; i + 4 * LANES < taps; i += 4 * LANES) {
        a = combine_two(op, a, vload(x + i), vload(x + i + LANES));
        b = combine_two(op, b, vload(x + i + 2 * LANES), vload(x + i + 3 * LANES));
    }
    if (i + 2 * LANES < taps) {
        b = combine_two(op, b, vload(x + i), vload(x + i + LANES));
        i += 2 * LANES;
    }
    if (i + LANES < taps)
        a = combine(op, a, vload(x + i));
    return combine(op, a, b);
}

INLINE vint fresh_lanes(int64_t taps) {
    return vlane_numbers() >= (int32_t)(-taps & (LANES - 1));
}

static vfloat sum_pairwise(const float *x, int64_t taps) {
    if (taps <= PAIRWISE_TAPS)
        return fold_lanes(POOL_OP_MEAN, x, taps, fresh_lanes(taps));
    int64_t half = taps / 2 / LANES * LANES;
    return sum_pairwise(x, half) + sum_pairwise(x + half, taps - half);
}

INLINE float largest_lane(vfloat v) {
    float largest = v[0];
    UNROLLED for (int i = 1; i < LANES; i++) largest = v[i] > largest ? v[i] : largest;
    return vany(v != v) ? NAN : largest; /* NOLINT(misc-redundant-expression) */
}

INLINE void fold(pool_op op, const pool_job *job) {
    const window_axis *a = &job->axis;
    int64_t in = a->in, out = a->out, planes = job->planes;
    for (int64_t o = 0; o < out; o++) {
        taps t = window_taps(a, o);
        const float *x = (const float *)job->src + (t.count ? t.first : 0);
        float *y = (float *)job->dst + o, divisor = divisor_at(job, o);
        vint fresh = fresh_lanes(t.count);
        for (int64_t plane = 0; plane < planes; plane++) {
            vfloat lanes;
            if (t.count < LANES)
                lanes = vselect(vlane_numbers() < (int32_t)t.count,
                                vload_part(x + plane * in, t.count), neutral(op));
            else if (op == POOL_OP_MEAN && t.count > PAIRWISE_TAPS)
                lanes = sum_pairwise(x + plane * in, t.count);
            else
                lanes = fold_lanes(op, x + plane * in, t.count, fresh);
            y[plane * out] = op == POOL_OP_MEAN ? vsum(lanes) / divisor : largest_lane(lanes);
        }
    }
}

void SIMD(pool_fold)(const pool_job *job) {
    if (job->pass->op == POOL_OP_MEAN)
        fold(POOL_OP_MEAN, job);
    else
        fold(POOL_OP_MAX, job);
}
