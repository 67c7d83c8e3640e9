/* Inverse, by Gauss-Jordan elimination. A singular matrix gives infinities or NaN. */
#include "backends/backend.h"

#include <math.h>
#include <string.h>

/* `rows` are n of 2n: the matrix, and beside it the identity, which becomes the inverse. */
static void eliminate(double *rows, int64_t n) {
    int64_t width = 2 * n;
    for (int64_t k = 0; k < n; k++) {
        double *own = rows + k * width, *largest = own;
        for (int64_t r = k + 1; r < n; r++)
            largest = fabs(rows[r * width + k]) > fabs(largest[k]) ? rows + r * width : largest;
        double pivot = largest[k];
        for (int64_t i = k; i < width; i++) {
            double scaled = largest[i] / pivot;
            largest[i] = own[i];
            own[i] = scaled;
        }
        for (int64_t r = 0; r < n; r++) {
            double *other = rows + r * width, factor = other[k];
            for (int64_t i = k; r != k && i < width; i++)
                other[i] -= factor * own[i];
        }
    }
}

static int64_t side(const step *s) {
    return s->call.in[0].shape.dims[s->call.in[0].shape.rank - 1];
}

static tarn_status *run_inverse(step *s) {
    int64_t n = side(s);
    double *rows = s->scratch;
    for (int64_t at = 0, count = tensor_count(s->call.in); at < count; at += n * n) {
        memset(rows, 0, s->scratch_bytes);
        for (int64_t r = 0; r < n; r++) {
            load_reals(tensor_strip(s->call.in, at + r * n, 1), rows + 2 * r * n, n);
            rows[2 * r * n + n + r] = 1;
        }
        eliminate(rows, n);
        for (int64_t r = 0; r < n; r++)
            store_reals(tensor_strip(s->call.out, at + r * n, 1), rows + 2 * r * n + n, n);
    }
    return NULL;
}

static tarn_status *prepare_inverse(prepare_context *context, step *s) {
    (void)context;
    s->scratch_bytes = (size_t)(2 * side(s) * side(s)) * sizeof(double);
    s->run = run_inverse;
    return NULL;
}

const kernel portable_contrib_inverse_kernels[] = {{"Inverse", prepare_inverse}, {0}};
