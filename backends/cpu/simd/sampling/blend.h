/* Interpolation of all the channels of one point, in a channels-last float32 tensor. */
#ifndef TARN_BACKENDS_CPU_SIMD_SAMPLING_BLEND_H
#define TARN_BACKENDS_CPU_SIMD_SAMPLING_BLEND_H

#include "backends/cpu/simd/spans.h"

typedef struct weighted {
    int64_t offset;
    float weight;
} weighted;

/* Each pair of a row and a column is one pixel that the point reads. */
typedef struct footprint {
    const weighted *rows, *columns;
    int64_t row_count, column_count;
} footprint;

INLINE void blend_vectors(const footprint *f, const float *x, float *y, const int vectors,
                          int64_t n) {
    vfloat sums[4] = {0};
    for (int64_t r = 0; r < f->row_count; r++) {
        for (int64_t c = 0; c < f->column_count; c++) {
            vfloat weight = vsplat(f->rows[r].weight * f->columns[c].weight);
            const float *from = x + f->rows[r].offset + f->columns[c].offset;
            UNROLLED for (int v = 0; v < vectors; v++) sums[v] =
                vfma(vload_lanes(from + v * LANES, n), weight, sums[v]);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) vstore_lanes(y + v * LANES, sums[v], n);
}

INLINE void blend(const footprint *f, const float *x, int64_t channels, float *y) {
    int64_t at = 0;
    for (; at + 4 * LANES <= channels; at += 4 * LANES)
        blend_vectors(f, x + at, y + at, 4, LANES);
    FOR_VECTORS(channels - at, blend_vectors(f, x + at + i, y + at + i, 1, n));
}

/* The two neighbours of `position` on an axis. One that is out of range reads as zero, so it is
 * left out. Returns their count. */
INLINE int64_t linear_taps(double position, int64_t length, int64_t stride, weighted *taps) {
    if (!(position >= -1 && position < (double)length))
        return 0;
    int64_t below = (int64_t)(position + 1) - 1, count = below >= 0;
    float fraction = (float)(position - (double)below);
    taps[0] = (weighted){below * stride, 1 - fraction};
    taps[count] = (weighted){(below + 1) * stride, fraction};
    return count + (below + 1 < length);
}

/* Adds an axis to a list, which needs room for the product of the counts, and returns that. */
INLINE int64_t extend_taps(weighted *list, int64_t count, const weighted *axis,
                           int64_t axis_count) {
    for (int64_t j = axis_count - 1; j >= 0; j--) {
        for (int64_t i = 0; i < count; i++)
            list[j * count + i] =
                (weighted){list[i].offset + axis[j].offset, list[i].weight * axis[j].weight};
    }
    return count * axis_count;
}

#endif
