#include "backends/cpu/simd/filters/filter.h"

#include "backends/cpu/simd/spans.h"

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

INLINE void bank_vectors(const filter *f, const float *biases, const float *x, float *y,
                         int64_t pitch, const int vectors, int64_t lanes) {
    vfloat held[BANK * 4];
    UNROLLED for (int i = 0; i < BANK * vectors; i++) held[i] =
        vsplat(biases ? biases[i / vectors] : 0);
    for (int64_t t = 0; t < f->taps; t++) {
        UNROLLED for (int i = 0; i < BANK * vectors; i++) held[i] =
            vfma(vload(x + f->offsets[t] + i % vectors * LANES),
                 vsplat(f->weights[i / vectors * f->taps + t]), held[i]);
    }
    UNROLLED for (int i = 0; i < BANK * vectors; i++)
        vstore_lanes(y + i / vectors * pitch + i % vectors * LANES, held[i], lanes);
}

void SIMD(apply_bank)(const filter *f, const float *biases, const float *x, float *y, int64_t pitch,
                      int64_t count) {
    enum { VECTORS = VECTOR_REGISTERS / 8 };
    int64_t at = 0;
    for (; at + VECTORS * LANES <= count; at += VECTORS * LANES)
        bank_vectors(f, biases, x + at, y + at, pitch, VECTORS, LANES);
    for (; at < count; at += LANES)
        bank_vectors(f, biases, x + at, y + at, pitch, 1, min_i64(LANES, count - at));
}
