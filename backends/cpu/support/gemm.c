#include "backends/cpu/support/gemm.h"

#include "base/parallel.h"

gemm_kernels gemm_kernels_for(const prepare_context *context) {
    tarn_kernels choice = context->kernels;
    if (choice == TARN_KERNELS_REFERENCE)
        return (gemm_kernels){0};
    return (gemm_kernels){choice != TARN_KERNELS_NATIVE && team_current().deep_stacks,
                          context->cpu->simd->gemm};
}

static bool holds_floats(const gemm_matrix *m) {
    return m->type == TARN_FLOAT32 && (uintptr_t)m->data % sizeof(float) == 0;
}

/* Other than float32. */
static bool has_one_wide_type(const gemm *g) {
    tarn_dtype type = g->c.type;
    uintptr_t addresses = (uintptr_t)g->a.data | (uintptr_t)g->b.data | (uintptr_t)g->c.data;
    return g->a.type == type && g->b.type == type && type != TARN_FLOAT32 &&
           dtype_bits(type) >= 32 && addresses % tarn_dtype_size(type) == 0;
}

#ifdef TARN_ONEDNN
#include <oneapi/dnnl/dnnl.h>

/* How BLAS would take a matrix. `leading` is 0 if it cannot. */
typedef struct blas_form {
    char transposed;
    int64_t leading;
} blas_form;

static blas_form as_blas(const gemm_matrix *m, int64_t rows, int64_t columns) {
    blas_form form = {'N', 0};
    if ((m->column_stride == 1 || columns == 1) && (m->row_stride >= columns || rows == 1))
        form = (blas_form){'N', rows == 1 ? columns : m->row_stride};
    else if ((m->row_stride == 1 || rows == 1) && (m->column_stride >= rows || columns == 1))
        form = (blas_form){'T', columns == 1 ? rows : m->column_stride};
    return form;
}

static bool run_onednn(const gemm *g) {
    blas_form a = as_blas(&g->a, g->rows, g->depth), b = as_blas(&g->b, g->depth, g->columns);
    blas_form c = as_blas(&g->c, g->rows, g->columns);
    if (!a.leading || !b.leading || !c.leading || c.transposed != 'N')
        return false;
    openmp_settings host = foreign_call_begin();
    dnnl_status_t status =
        dnnl_sgemm(a.transposed, b.transposed, g->rows, g->columns, g->depth, 1, g->a.data,
                   a.leading, g->b.data, b.leading, g->accumulate, g->c.data, c.leading);
    foreign_call_end(host);
    return status == dnnl_success;
}
#endif

static strip row_from(const gemm_matrix *m, int64_t row, int64_t column) {
    return (strip){m->type, m->data, row * m->row_stride + column * m->column_stride,
                   m->column_stride};
}

/* Defines a function for `count` elements of one row of c. */
#define ROW_PIECE(name, T, Arithmetic, load, store)                                                \
    static void name(const gemm *g, int64_t row, int64_t column, int64_t count) {                  \
        T sums[NUMBER_BLOCK] = {0}, a[NUMBER_BLOCK], b[NUMBER_BLOCK];                              \
        if (g->accumulate)                                                                         \
            load(row_from(&g->c, row, column), sums, count);                                       \
        for (int64_t k = 0; k < g->depth; k++) {                                                   \
            if (k % NUMBER_BLOCK == 0)                                                             \
                load(row_from(&g->a, row, k), a, min_i64(NUMBER_BLOCK, g->depth - k));             \
            load(row_from(&g->b, k, column), b, count);                                            \
            for (int64_t j = 0; j < count; j++)                                                    \
                sums[j] = (T)(sums[j] + (Arithmetic)a[k % NUMBER_BLOCK] * b[j]);                   \
        }                                                                                          \
        store(row_from(&g->c, row, column), sums, count);                                          \
    }

ROW_PIECE(real_piece, double, double, load_reals, store_reals)
ROW_PIECE(integer_piece, int64_t, uint64_t, load_integers, store_integers)

static void plain_pieces(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const gemm *g = context;
    for (int64_t i = begin; i < end; i++) {
        int64_t column = i / g->rows * NUMBER_BLOCK;
        (dtype_is_float(g->c.type) ? real_piece : integer_piece)(
            g, i % g->rows, column, min_i64(NUMBER_BLOCK, g->columns - column));
    }
}

void gemm_run(const gemm *g) {
    if (!g->rows || !g->columns)
        return;
    if (g->panels) {
        g->kernels.native(g);
        return;
    }
    bool floats = g->depth && holds_floats(&g->a) && holds_floats(&g->b) && holds_floats(&g->c);
#ifdef TARN_ONEDNN
    if (floats && g->kernels.onednn && run_onednn(g))
        return;
#endif
    if (floats && g->kernels.native && (g->c.column_stride == 1 || g->columns == 1)) {
        g->kernels.native(g);
        return;
    }
    if (g->depth && g->kernels.native && has_one_wide_type(g)) {
        g->kernels.native(g);
        return;
    }
    parallel_for(g->rows * ceil_div(g->columns, NUMBER_BLOCK),
                 g->depth * min_i64(g->columns, NUMBER_BLOCK), plain_pieces, (void *)g);
}
