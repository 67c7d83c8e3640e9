/* Solve: the X for which A X = B, by Gaussian elimination in float64 with partial pivoting. */
#include "backends/cpu/support/scratch.h"
#include "graph/ops/contrib/classical.h"

#include <math.h>

/* `m` has `n` rows of `width`: A and then B. It leaves X in B's place. */
static tarn_status *eliminate(double *m, int64_t n, int64_t width) {
    for (int64_t k = 0; k < n; k++) {
        double *row = m + k * width, *best = row;
        for (int64_t i = k + 1; i < n; i++)
            best = fabs(m[i * width + k]) > fabs(best[k]) ? m + i * width : best;
        double pivot = best[k];
        if (pivot == 0)
            return fail(TARN_INVALID_ARGUMENT, "the matrix is singular");
        for (int64_t j = k; j < width; j++) {
            double scaled = best[j] / pivot;
            best[j] = row[j];
            row[j] = scaled;
        }
        for (int64_t i = 0; i < n; i++) {
            double factor = i == k ? 0 : m[i * width + k];
            for (int64_t j = k; factor != 0 && j < width; j++)
                m[i * width + j] -= factor * row[j];
        }
    }
    return NULL;
}

static tarn_status *run_solve(step *s) {
    const tensor *a = &s->call.in[0], *b = &s->call.in[1];
    bool transposed = ((const solve_params *)s->call.params)->transposed;
    int64_t n = a->shape.dims[0], columns = tensor_count(b) / n, width = n + columns;
    double *m = s->scratch;
    for (int64_t i = 0; i < n; i++) {
        load_reals(transposed ? tensor_strip(a, i, n) : tensor_strip(a, i * n, 1), m + i * width,
                   n);
        load_reals(tensor_strip(b, i * columns, 1), m + i * width + n, columns);
    }
    TRY(eliminate(m, n, width));
    for (int64_t i = 0; i < n; i++)
        store_reals(tensor_strip(s->call.out, i * columns, 1), m + i * width + n, columns);
    return NULL;
}

static tarn_status *prepare_solve(prepare_context *context, step *s) {
    (void)context;
    size_t start;
    s->run = run_solve;
    return scratch_reserve(s, 1, tensor_count(&s->call.in[0]) + tensor_count(&s->call.in[1]),
                           sizeof(double), &start);
}

const kernel portable_ml_solve_kernels[] = {
    {"Solve", prepare_solve},
    {0},
};
