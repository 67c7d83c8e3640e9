#include "backends/cpu/simd/in_double.h"

#include "backends/cpu/simd/doubles.h"

INLINE vdouble terms_of(fold f, vdouble d) {
    return f == FOLD_SQUARE ? d * d : f == FOLD_ABS ? (vdouble)((vlong)d & INT64_MAX) : d;
}

double SIMD(sum_in_double)(fold f, const walk *w, const float *x, double centre) {
    double sum = 0;
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        const float *run = x + c.offset[0];
        int64_t step = walk_step(w, 0), i = 0;
        vdouble sums[4] = {0};
        for (; step == 1 && i + 2 * LANES <= c.length; i += 2 * LANES) {
            UNROLLED for (int k = 0; k < 4; k++) sums[k] +=
                terms_of(f, vload_as_doubles(run + i + k * LANES / 2) - centre);
        }
        for (int lane = 0; i && lane < LANES / 2; lane++)
            sum += sums[0][lane] + sums[1][lane] + sums[2][lane] + sums[3][lane];
        for (; i < c.length; i++)
            sum += terms_of(f, run[i * step] - centre - (vdouble){0})[0];
    }
    return sum;
}

void SIMD(sum_columns_in_double)(fold f, const walk *w, const float *x, int64_t count,
                                 double *sums) {
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        for (int64_t k = 0; k < c.length; k++) {
            const float *row = x + c.offset[0] + k * walk_step(w, 0);
            int64_t i = 0;
            for (; i + LANES / 2 <= count; i += LANES / 2)
                vstore(sums + i,
                       (vfloat)(vload_doubles(sums + i) + terms_of(f, vload_as_doubles(row + i))));
            for (; i < count; i++)
                sums[i] += terms_of(f, (double)row[i] - (vdouble){0})[0];
        }
    }
}

statistics SIMD(normalize_in_double)(const normalize_params *p, const walk *w, const float *x,
                                     const float *scale, const float *bias, float *y) {
    int64_t count = walk_count(w);
    double centre =
        normalize_is_centred(p) ? SIMD(sum_in_double)(FOLD_SUM, w, x, 0) / (double)count : 0;
    fold spread = p->kind == NORMALIZE_L1 ? FOLD_ABS : FOLD_SQUARE;
    double factor = normalize_factor(p, SIMD(sum_in_double)(spread, w, x, centre), count);
    for (cursor c = cursor_start(w, 0, count); c.length; cursor_next(w, &c)) {
        vfloat room[2];
        operand scales = operand_from(scale + c.offset[1], walk_step(w, 1), &room[0]);
        operand biases = operand_from(bias + c.offset[2], walk_step(w, 2), &room[1]);
        int64_t i = 0;
        for (bool dense = walk_step(w, 0) == 1 && scales.step <= 1 && biases.step <= 1;
             dense && i + LANES / 2 <= c.length; i += LANES / 2)
            vstore_as_floats(y + c.offset[0] + i,
                             (vload_as_doubles(x + c.offset[0] + i) - centre) * factor *
                                     vload_as_doubles(scales.data + i * scales.step) +
                                 vload_as_doubles(biases.data + i * biases.step));
        for (; i < c.length; i++) {
            int64_t at = c.offset[0] + i * walk_step(w, 0);
            y[at] = (float)((x[at] - centre) * factor * scale[c.offset[1] + i * walk_step(w, 1)] +
                            bias[c.offset[2] + i * walk_step(w, 2)]);
        }
    }
    return (statistics){centre, factor};
}
