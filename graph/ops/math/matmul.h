/* Engine "matmul", for Gemm and MatMul:
 * output = activation(alpha * A B + beta * bias + residual), where the bias broadcasts. */
#ifndef TARN_GRAPH_OPS_MATH_MATMUL_H
#define TARN_GRAPH_OPS_MATH_MATMUL_H

#include "graph/op.h"

/* Where the elements of a stack of matrices lie. A batch stride is 0 where it broadcasts. */
typedef struct matrix_strides {
    int64_t batch[MAX_RANK];
    int64_t row;
    int64_t column;
} matrix_strides;

typedef struct matmul_params {
    float alpha;
    float beta;
    bool transpose_a; /* attributes; kernels read the strides */
    bool transpose_b;
    bool rows_first[2]; /* the operand's first axis belongs to its matrices, not its batch */
    bool any_rank;      /* of A, in Gemm from opset 29 */
    /* A is m by k, B is k by n, and the output is the batch of dense m by n matrices. */
    shape batch;
    int64_t m, n, k;
    matrix_strides a;
    matrix_strides b;
} matmul_params;

/* Made by a pass: float32, but for B, which is one constant matrix of 16-bit floats. */
extern const op_def narrow_matmul_op;

/* Fills the geometry by MatMul's rules, and gives the output's shape. */
TARN_MUST_USE tarn_status *resolve_matmul(matmul_params *p, const tensor *a, const tensor *b,
                                          shape *out);

/* Whether the bias, which is present, is one row that is added as it is. */
bool matmul_bias_is_a_row(const call *c);

/* The offset of matrix `index` of the batch. */
int64_t matrix_offset(const matmul_params *p, const matrix_strides *s, int64_t index);

#endif
