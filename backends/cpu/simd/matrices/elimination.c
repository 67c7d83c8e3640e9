/* Det and Inverse, by elimination with partial pivoting in float64. The inverse of a singular
 * matrix holds infinities or NaN. */
#include "backends/backend.h"
#include "backends/cpu/simd/vector.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <math.h>

static int64_t side_of(const step *s) {
    return s->call.in[0].shape.dims[s->call.in[0].shape.rank - 1];
}

INLINE void exchange(double *a, double *b) {
    double held = *a;
    *a = *b;
    *b = held;
}

/* Brings the row with the largest element of column `k` up to row `k`, and says where it was. */
static int64_t raise_pivot(double *matrix, int64_t n, int64_t k) {
    int64_t best = k;
    for (int64_t r = k + 1; r < n; r++) {
        if (fabs(matrix[r * n + k]) > fabs(matrix[best * n + k]) || isnan(matrix[r * n + k]))
            best = r;
    }
    for (int64_t j = 0; j < n && best != k; j++)
        exchange(matrix + k * n + j, matrix + best * n + j);
    return best;
}

INLINE void subtract_row(double *row, const double *top, double factor, int64_t count) {
#pragma omp simd
    for (int64_t j = 0; j < count; j++)
        row[j] -= factor * top[j];
}

static double determinant(double *matrix, int64_t n) {
    double result = 1;
    for (int64_t k = 0; k < n; k++) {
        double *top = matrix + k * n + k, sign = raise_pivot(matrix, n, k) == k ? 1 : -1;
        result *= sign * *top;
        for (int64_t r = 1; r < n - k && *top != 0; r++)
            subtract_row(top + r * n + 1, top + 1, top[r * n] / *top, n - k - 1);
    }
    return result;
}

/* Each column that is cleared makes room for one of the inverse. */
static void invert(double *matrix, int64_t n, int64_t *origins) {
    for (int64_t k = 0; k < n; k++) {
        origins[k] = raise_pivot(matrix, n, k);
        double *top = matrix + k * n, pivot = top[k];
        top[k] = 1;
#pragma omp simd
        for (int64_t j = 0; j < n; j++)
            top[j] /= pivot;
        for (double *row = matrix; row < matrix + n * n; row += n) {
            double factor = row[k];
            if (row != top) {
                subtract_row(row, top, factor, n);
                row[k] = -factor * top[k];
            }
        }
    }
    for (int64_t k = n - 1; k >= 0; k--) {
        for (int64_t r = 0; r < n && origins[k] != k; r++)
            exchange(matrix + r * n + k, matrix + r * n + origins[k]);
    }
}

static bool inverts(const step *s) {
    return s->call.out[0].shape.rank == s->call.in[0].shape.rank;
}

static int64_t matrix_count(const step *s) {
    return shape_span(&s->call.in[0].shape, 0, s->call.in[0].shape.rank - 2);
}

/* A matrix and its rows' origins, in whole cache lines. */
static int64_t thread_room(const step *s) {
    return round_up(side_of(s) * (side_of(s) + 1) + 1, MEMORY_ALIGNMENT / sizeof(double));
}

static void eliminate(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const tensor *y = s->call.out;
    int64_t n = side_of(s);
    double *matrix = (double *)s->scratch + thread * thread_room(s);
    for (int64_t i = begin; i < end; i++) {
        load_reals(tensor_strip(s->call.in, i * n * n, 1), matrix, n * n);
        if (inverts(s)) {
            invert(matrix, n, (int64_t *)(matrix + n * n));
            store_reals(tensor_strip(y, i * n * n, 1), matrix, n * n);
        } else {
            store_real(y->type, y->data, i, determinant(matrix, n));
        }
    }
}

static tarn_status *run_elimination(step *s) {
    parallel_for(matrix_count(s), thread_room(s) * (side_of(s) + 8), eliminate, s);
    return NULL;
}

static tarn_status *prepare_elimination(prepare_context *context, step *s) {
    (void)context;
    size_t at_start;
    s->run = run_elimination;
    return scratch_reserve(s, min_i64(parallel_threads(), matrix_count(s)), thread_room(s),
                           sizeof(double), &at_start);
}

const kernel SIMD(elimination_kernels)[] = {
    {"Det", prepare_elimination},
    {"Inverse", prepare_elimination},
    {0},
};
