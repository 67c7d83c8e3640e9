#include "backends/cpu/simd/filters/filter.h"

INLINE void filter_vectors(const filter *f, const float *x, float *sums, const int vectors) {
    vfloat held[8];
    UNROLLED for (int v = 0; v < vectors; v++) held[v] = vload(sums + v * LANES);
    for (int64_t t = 0; t < f->taps; t++) {
        vfloat weight = vsplat(f->weights[t * f->weight_step]);
        UNROLLED for (int v = 0; v < vectors; v++) held[v] =
            vfma(vload(x + f->offsets[t] + v * LANES), weight, held[v]);
    }
    UNROLLED for (int v = 0; v < vectors; v++) vstore(sums + v * LANES, held[v]);
}

void SIMD(apply_filter)(const filter *f, const float *x, float *sums, int64_t count) {
    int64_t at = 0;
    for (; at + 7 * LANES < count; at += 8 * LANES)
        filter_vectors(f, x + at, sums + at, 8);
    for (; at + 2 * LANES < count; at += 3 * LANES)
        filter_vectors(f, x + at, sums + at, 3);
    for (; at < count; at += LANES)
        filter_vectors(f, x + at, sums + at, 1);
}
