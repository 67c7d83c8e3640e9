/* Loops over contiguous float32 that several kernels share. An output may be the input. */
#ifndef TARN_BACKENDS_CPU_SIMD_SPANS_H
#define TARN_BACKENDS_CPU_SIMD_SPANS_H

#include "backends/cpu/simd/vector.h"
#include "graph/op.h"

/* Runs the statement for each vector of a span, which starts at element `i` and has `n` lanes.
 * `n` is a constant for all but the last, so vload_lanes and vstore_lanes cost nothing extra. */
#define FOR_VECTORS(count, ...)                                                                    \
    do {                                                                                           \
        int64_t i = 0, vectors_end = (count);                                                      \
        for (const int64_t n = LANES; i + n <= vectors_end; i += n) {                              \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        if (i < vectors_end) {                                                                     \
            const int64_t n = (vectors_end - i) & (LANES - 1);                                     \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

INLINE vfloat vload_lanes(const float *from, int64_t n) {
    return n == LANES ? vload(from) : vload_part(from, n);
}

INLINE void vstore_lanes(float *to, vfloat v, int64_t n) {
    if (n == LANES)
        vstore(to, v);
    else
        vstore_part(to, v, n);
}

/* An operand whose step is 1, or 0 to repeat one element. */
typedef struct operand {
    const float *data;
    int64_t step;
} operand;

/* Lets one loop serve both steps: a repeated element is read from `room`. */
INLINE operand operand_from(const float *data, int64_t step, vfloat *room) {
    *room = vsplat(*data);
    return (operand){step ? data : (const float *)room, step};
}

INLINE vfloat operand_load(operand o, int64_t i, int64_t n) {
    return vload_lanes(o.data + i * o.step, n);
}

/* The largest magnitude, or NaN. The bits of floats without a sign are in the order of their size.
 */
static inline float vlargest(const float *x, int64_t count) {
    vint most = {0};
    FOR_VECTORS(count, most = vmax_int(most, (vint)vload_lanes(x + i, n) & INT32_MAX));
    for (int lane = 1; lane < LANES; lane++)
        most[0] = most[lane] > most[0] ? most[lane] : most[0];
    return ((vfloat)most)[0];
}

/* Beside that of a copy; 0 for a function that has no vector form. */
int SIMD(unary_cost)(const unary *u);
bool SIMD(has_unary_span)(const unary *u);
void SIMD(unary_span)(const unary *u, const float *x, float *y, int64_t count);

/* The largest and smallest keep NaN. */
typedef enum fold { FOLD_SUM, FOLD_ABS, FOLD_SQUARE, FOLD_MAX, FOLD_MIN } fold;

/* Folds x - centre. The largest and the smallest take no centre. */
double SIMD(fold_span)(fold f, const float *x, int64_t count, float centre);

/* The same for each of `rows` spans that lie `pitch` apart. `centres` may be NULL. */
void SIMD(fold_rows)(fold f, const float *x, int64_t rows, int64_t pitch, int64_t length,
                     const float *centres, double *totals);

/* Softmax, or its logarithm, of a span that is not empty. */
void SIMD(softmax_span)(const float *x, float *y, int64_t count, bool logarithm);

#endif
