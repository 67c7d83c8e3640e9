#include "backends/cpu/simd/in_double.h"

#include "backends/cpu/simd/doubles.h"

double SIMD(sum_in_double)(fold f, const walk *w, const float *x, double centre) {
    double sum = 0;
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        const float *run = x + c.offset[0];
        int64_t step = walk_step(w, 0), i = 0;
        vdouble sums[4] = {0};
        for (; step == 1 && i + 2 * LANES <= c.length; i += 2 * LANES) {
            UNROLLED for (int k = 0; k < 4; k++) {
                vdouble d = vload_as_doubles(run + i + k * LANES / 2) - centre;
                sums[k] += f == FOLD_SQUARE ? d * d
                           : f == FOLD_ABS  ? (vdouble)((vlong)d & INT64_MAX)
                                            : d;
            }
        }
        for (int lane = 0; i && lane < LANES / 2; lane++)
            sum += sums[0][lane] + sums[1][lane] + sums[2][lane] + sums[3][lane];
        for (; i < c.length; i++) {
            double d = run[i * step] - centre;
            sum += f == FOLD_SQUARE ? d * d : f == FOLD_ABS ? fabs(d) : d;
        }
    }
    return sum;
}

statistics SIMD(normalize_in_double)(const normalize_params *p, const walk *w, const float *x,
                                     const float *scale, const float *bias, float *y) {
    int64_t count = walk_count(w);
    double centre =
        normalize_is_centred(p) ? SIMD(sum_in_double)(FOLD_SUM, w, x, 0) / (double)count : 0;
    fold spread = p->kind == NORMALIZE_L1 ? FOLD_ABS : FOLD_SQUARE;
    double factor = normalize_factor(p, SIMD(sum_in_double)(spread, w, x, centre), count);
    for (cursor c = cursor_start(w, 0, count); c.length; cursor_next(w, &c)) {
        for (int64_t i = 0; i < c.length; i++) {
            int64_t at = c.offset[0] + i * walk_step(w, 0);
            y[at] = (float)((x[at] - centre) * factor * scale[c.offset[1] + i * walk_step(w, 1)] +
                            bias[c.offset[2] + i * walk_step(w, 2)]);
        }
    }
    return (statistics){centre, factor};
}
