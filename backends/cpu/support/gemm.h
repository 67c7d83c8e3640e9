/* One matrix product, for kernels that are built from them. float32 goes to oneDNN or to our own
 * tiles when the strides suit them, and other types of 32 or 64 bits to our tiles. Anything else is
 * summed as double, or as wrapping int64. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_GEMM_H
#define TARN_BACKENDS_CPU_SUPPORT_GEMM_H

#include "backends/backend.h"
#include "backends/cpu/support/cpu.h"

/* Strides count elements. Swapping them transposes the matrix. */
typedef struct gemm_matrix {
    tarn_dtype type; /* any of TYPES_NUMBER; the three of a product may differ */
    void *data;
    int64_t row_stride;
    int64_t column_stride;
} gemm_matrix;

struct gemm;

/* What may be tried, in this order, before the plain loop. */
typedef struct gemm_kernels {
    bool onednn;
    void (*native)(const struct gemm *g);
} gemm_kernels;

/* c[rows, columns] = a[rows, depth] b[depth, columns]. Any size may be 0. */
typedef struct gemm {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    gemm_matrix a;
    gemm_matrix b;
    gemm_matrix c;
    bool accumulate; /* add to c */
    gemm_kernels kernels;
    /* If set, b is not read. The rows of a and c are contiguous float32, and there is a depth. */
    const float *panels;
} gemm;

/* A constant that is `count` matrices of the form of b, one after the other. */
typedef struct weight_matrices {
    int64_t count, depth, columns, row_stride, column_stride;
} weight_matrices;

/* Uses the threads, unless it is called from within parallel_for. It cannot fail. */
void gemm_run(const gemm *g);

gemm_kernels gemm_kernels_for(const prepare_context *context);

/* The type to keep a product of `type` in while more is done to it. */
static inline tarn_dtype gemm_work_type(tarn_dtype type) {
    return type == TARN_FLOAT32 ? type : dtype_is_float(type) ? TARN_FLOAT64 : TARN_INT64;
}

#endif
