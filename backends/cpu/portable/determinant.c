#include "backends/backend.h"

#include <math.h>

/* Gaussian elimination with partial pivoting, which overwrites the matrix. */
static double determinant(double *matrix, int64_t n) {
    double result = 1;
    for (int64_t k = 0; k < n; k++) {
        double *top = matrix + k * n, *pivot = top;
        for (double *row = top + n; row < matrix + n * n; row += n) {
            if (fabs(row[k]) > fabs(pivot[k]) || isnan(row[k]))
                pivot = row;
        }
        for (int64_t j = k; j < n; j++) {
            double swapped = top[j];
            top[j] = pivot[j];
            pivot[j] = swapped;
        }
        result *= pivot == top ? top[k] : -top[k];
        for (double *row = top + n; row < matrix + n * n && top[k] != 0; row += n) {
            double factor = row[k] / top[k];
            for (int64_t j = k + 1; j < n; j++)
                row[j] -= factor * top[j];
        }
    }
    return result;
}

static tarn_status *run_determinant(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int64_t n = in->shape.dims[in->shape.rank - 1];
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        load_reals(tensor_strip(in, i * n * n, 1), s->scratch, n * n);
        store_real(out->type, out->data, i, determinant(s->scratch, n));
    }
    return NULL;
}

static tarn_status *prepare_determinant(prepare_context *context, step *s) {
    (void)context;
    const shape *in = &s->call.in[0].shape;
    s->scratch_bytes = (size_t)shape_span(in, in->rank - 2, in->rank) * sizeof(double);
    s->run = run_determinant;
    return NULL;
}

const kernel portable_determinant_kernels[] = {
    {"Det", prepare_determinant},
    {0},
};
