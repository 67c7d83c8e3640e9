/* Folds of contiguous float32. */
#include "backends/cpu/simd/reduction/folds.h"

/* Sums are made in pieces, as a long one in float32 stops growing. */
enum { SPAN_PIECE = 512 * LANES, LONGEST_SHORT_ROW = 24 * LANES };

#define FOLDS(X) X(FOLD_SUM) X(FOLD_ABS) X(FOLD_SQUARE) X(FOLD_MAX) X(FOLD_MIN)

INLINE vfloat fold_vector(fold f, vfloat total, vfloat x) {
    switch (f) {
    case FOLD_ABS:
        return total + vabs(x);
    case FOLD_SQUARE:
        return vfma(x, x, total);
    /* A comparison's mask of all ones is a NaN. */
    case FOLD_MAX:
        return (vfloat)((vint)vmax(x, total) | vis_nan(x));
    case FOLD_MIN:
        return (vfloat)((vint)vmin(x, total) | vis_nan(x));
    default:
        return total + x;
    }
}

INLINE vfloat fold_lanes(fold f, vfloat total, const float *x, int64_t n, vfloat centre) {
    vfloat v = fold_joiner(f) == FOLD_SUM ? vload_lanes(x, n) - centre : vload_lanes(x, n);
    vint exists = vlane_numbers() < (int32_t)n;
    return fold_vector(f, total, n == LANES ? v : vselect(exists, v, vsplat(fold_identity(f))));
}

/* Of each four lanes of `a`, and then of `b`: the two even ones folded with the two odd ones. */
INLINE vfloat fold_neighbours(fold f, vfloat a, vfloat b) {
#ifdef X86
    return fold_vector(f, X86(shuffle_ps)(a, b, 0x88), X86(shuffle_ps)(a, b, 0xDD));
#else
    return fold_vector(f, (vfloat){a[0], a[2], b[0], b[2]}, (vfloat){a[1], a[3], b[1], b[3]});
#endif
}

/* Lane i of the result folds all lanes of `v[i]`. */
INLINE vfloat fold_four(fold f, const vfloat *v) {
    vfloat all = fold_neighbours(f, fold_neighbours(f, v[0], v[1]), fold_neighbours(f, v[2], v[3]));
    UNROLLED for (int apart = 4; apart < LANES; apart *= 2) all =
        fold_vector(f, all, (vfloat)vpermute((vint)all, vlane_numbers() ^ apart));
    return all;
}

INLINE float fold_piece(fold f, const float *x, int64_t count, vfloat centre) {
    vfloat identity = vsplat(fold_identity(f)), v[] = {identity, identity, identity, identity};
    fold joiner = fold_joiner(f);
    vint nans = {0};
    for (; count >= 4 * LANES; count -= 4 * LANES, x += 4 * LANES) {
        UNROLLED for (int k = 0; k < 4; k++) {
            vfloat next = vload(x + k * LANES);
            v[k] = joiner == FOLD_SUM ? fold_vector(f, v[k], next - centre)
                   : f == FOLD_MAX    ? vmax(next, v[k])
                                      : vmin(next, v[k]);
            if (joiner != FOLD_SUM && k % 2)
                nans |= veither_nan(vload(x + (k - 1) * LANES), next);
        }
    }
    vfloat all =
        fold_vector(joiner, fold_vector(joiner, v[0], v[1]), fold_vector(joiner, v[2], v[3]));
    FOR_VECTORS(count, all = fold_lanes(f, all, x + i, n, centre));
    return vany(nans) ? NAN : fold_four(joiner, (vfloat[]){all, all, all, all})[0];
}

double SIMD(fold_span)(fold f, const float *x, int64_t count, float centre) {
    double total = fold_identity(f);
    for (int64_t at = 0; at < count; at += SPAN_PIECE) {
        int64_t n = min_i64(SPAN_PIECE, count - at);
        switch (f) {
#define PIECE(name)                                                                                \
    case name:                                                                                     \
        total = fold_join(name, total, fold_piece(name, x + at, n, vsplat(centre)));               \
        break;
            FOLDS(PIECE)
        }
    }
    return total;
}

INLINE void fold_four_rows(fold f, const float *x, int64_t pitch, int64_t length,
                           const float *centres, double *totals) {
    vfloat v[4], centre[4];
    UNROLLED for (int k = 0; k < 4; k++) {
        v[k] = vsplat(fold_identity(f));
        centre[k] = vsplat(centres[k]);
    }
    if (length <= 4) {
        /* Each element fills a vector, so that there are no lanes to fold. */
        for (int64_t i = 0; i < length; i++)
            UNROLLED for (int k = 0; k < 4; k++) v[k] =
                fold_vector(f, v[k], vsplat(x[k * pitch + i] - centres[k]));
        UNROLLED for (int k = 0; k < 4; k++) totals[k] = v[k][0];
        return;
    }
    FOR_VECTORS(length, UNROLLED for (int k = 0; k < 4; k++) v[k] =
                            fold_lanes(f, v[k], x + k * pitch + i, n, centre[k]));
    vfloat all = fold_four(fold_joiner(f), v);
    for (int k = 0; k < 4; k++)
        totals[k] = all[k];
}

void SIMD(fold_rows)(fold f, const float *x, int64_t rows, int64_t pitch, int64_t length,
                     const float *centres, double *totals) {
    static const float none[4];
    int64_t row = 0;
    for (; row + 4 <= rows && length <= LONGEST_SHORT_ROW; row += 4) {
        switch (f) {
#define FOUR(name)                                                                                 \
    case name:                                                                                     \
        fold_four_rows(name, x + row * pitch, pitch, length, centres ? centres + row : none,       \
                       totals + row);                                                              \
        break;
            FOLDS(FOUR)
        }
    }
    for (; row < rows; row++)
        totals[row] = SIMD(fold_span)(f, x + row * pitch, length, centres ? centres[row] : 0);
}

void SIMD(fold_into)(fold f, float *totals, const float *x, int64_t count) {
    switch (f) {
#define INTO(name)                                                                                 \
    case name:                                                                                     \
        FOR_VECTORS(count,                                                                         \
                    vstore(totals + i, fold_lanes(name, vload(totals + i), x + i, n, vsplat(0)))); \
        break;
        FOLDS(INTO)
    }
}
