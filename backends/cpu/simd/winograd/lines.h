/* The transforms of one line of weights, of inputs and of products. */
#ifndef TARN_BACKENDS_CPU_SIMD_WINOGRAD_LINES_H
#define TARN_BACKENDS_CPU_SIMD_WINOGRAD_LINES_H

#include "backends/cpu/simd/vector.h"

/* F(4, 3) interpolates at 0, +-P, +-Q and infinity. These are exact in binary, and amplify
 * rounding less than the usual 1 and 2. F(2, 3) uses 0, +-1 and infinity. */
#define P 0.625f
#define Q 1.5f
#define P2 (P * P)
#define Q2 (Q * Q)

/* factor * x + y */
INLINE vfloat scaled_plus(float factor, vfloat x, vfloat y) {
    return vfma(vsplat(factor), x, y);
}

/* Three weights are a polynomial. Point `i` of them, if it is neither the first nor the last, is
 * its value at this place, times a factor that is applied once to the sums. */
static inline float weight_place(int side, int i) {
    float size = side == 2 ? 1 : i <= 2 ? P : Q;
    return i % 2 ? size : -size;
}

static inline double weight_factor(int side, int i) {
    if (i == side + 1 || side == 2)
        return i == 1 || i == 2 ? 0.5 : 1;
    return 1.0 / (i == 0 ? P2 * Q2 : i <= 2 ? 2 * P2 * (P2 - Q2) : 2 * Q2 * (Q2 - P2));
}

INLINE void input_line(int side, const vfloat *d, vfloat *v) {
    if (side == 2) {
        v[0] = d[0] - d[2];
        v[1] = d[2] + d[1];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
        return;
    }
    vfloat even_p = scaled_plus(-Q2, d[2], d[4]), odd_p = scaled_plus(-Q2, d[1], d[3]);
    vfloat even_q = scaled_plus(-P2, d[2], d[4]), odd_q = scaled_plus(-P2, d[1], d[3]);
    v[0] = scaled_plus(P2 * Q2, d[0], scaled_plus(-P2, d[2], even_p));
    v[1] = scaled_plus(P, odd_p, even_p);
    v[2] = scaled_plus(-P, odd_p, even_p);
    v[3] = scaled_plus(Q, odd_q, even_q);
    v[4] = scaled_plus(-Q, odd_q, even_q);
    v[5] = scaled_plus(-Q2, odd_q, scaled_plus(-P2, d[3], d[5]));
}

INLINE void output_line(int side, const vfloat *m, vfloat *y) {
    vfloat even_p = m[1] + m[2], odd_p = m[1] - m[2];
    if (side == 2) {
        y[0] = m[0] + even_p;
        y[1] = m[3] + odd_p;
        return;
    }
    vfloat even_q = m[3] + m[4], odd_q = m[3] - m[4];
    y[0] = m[0] + even_p + even_q;
    y[1] = scaled_plus(P, odd_p, Q * odd_q);
    y[2] = scaled_plus(P2, even_p, Q2 * even_q);
    y[3] = scaled_plus(P2 * P, odd_p, scaled_plus(Q2 * Q, odd_q, m[5]));
}

#endif
