/* Gemm and MatMul where the float32 tiles do not serve: on float64 and integers, and for rows of a
 * few float32, as when points are transformed. */
#include "graph/ops/math/matmul.h"

#include "backends/cpu/simd/elementwise/loops.h"
#include "backends/cpu/simd/matrices/pairs.h"
#include "backends/cpu/support/copy.h"
#include "base/parallel.h"

enum { FEW = 4 };

typedef float quad __attribute__((vector_size(FEW * sizeof(float))));

static gemm product_of(const call *c, int64_t matrix) {
    const matmul_params *p = c->params;
    tarn_dtype type = c->out[0].type;
    return (gemm){
        p->m,
        p->n,
        p->k,
        {type, tensor_at(&c->in[0], matrix_offset(p, &p->a, matrix)), p->a.row, p->a.column},
        {type, tensor_at(&c->in[1], matrix_offset(p, &p->b, matrix)), p->b.row, p->b.column},
        {type, tensor_at(c->out, matrix * p->m * p->n), p->n, 1},
        tensor_present(call_bias(c))};
}

static void multiply_matrices(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    for (int64_t matrix = begin; matrix < end; matrix++) {
        gemm g = product_of(context, matrix);
        SIMD(typed_gemm)(&g);
    }
}

static void finish_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const unary *activation = &c->fused.activation;
    double alpha = ((const matmul_params *)c->params)->alpha;
    void *y = tensor_at(c->out, begin);
    for (int64_t i = 0; alpha != 1 && i < end - begin; i++)
        ((double *)y)[i] *= alpha;
    if (c->fused.residual)
        SIMD(binary_loop)
    (BINARY_Add, c->out->type)(&(operands){y, y, tensor_at(call_residual(c), begin)}, end - begin);
    if (activation->function != UNARY_None)
        SIMD(unary_loop)
    (activation, c->out->type)(&(operands){y, y, .function = activation}, end - begin);
}

static tarn_status *run_typed(step *s) {
    call *c = &s->call;
    const matmul_params *p = c->params;
    if (tensor_present(call_bias(c)))
        copy_tensor(c->out, call_bias(c));
    parallel_for(shape_count(&p->batch), p->m * p->n * p->k + 256, multiply_matrices, c);
    if (p->alpha != 1 || c->fused.residual || c->fused.activation.function != UNARY_None)
        parallel_for(tensor_count(c->out), 1, finish_range, c);
    return NULL;
}

/* Each row is one quad, which may run on into the next rows. Those are written afterwards. */
INLINE void transform_span(const matmul_params *p, const float *a, const quad *b, quad bias,
                           float *y, int64_t rows, const int depth) {
    for (int64_t row = 0; row < rows; row++, a += p->a.row, y += p->n) {
        quad sum = bias;
        UNROLLED for (int k = 0; k < depth; k++) sum += a[k * p->a.column] * b[k];
        if (row + FEW <= rows) {
            memcpy(y, &sum, sizeof sum);
            continue;
        }
        UNROLLED for (int j = 0; j < FEW; j++) {
            if (j < p->n)
                y[j] = sum[j];
        }
    }
}

static void transform_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const matmul_params p = *(const matmul_params *)c->params;
    quad b[FEW] = {0}, bias = {0};
    if (tensor_present(call_bias(c)))
        memcpy(&bias, call_bias(c)->data, (size_t)p.n * sizeof(float));
    for (int64_t matrix = begin / p.m; begin < end; matrix++) {
        const float *a = (const float *)c->in[0].data + matrix_offset(&p, &p.a, matrix);
        const float *from = (const float *)c->in[1].data + matrix_offset(&p, &p.b, matrix);
        for (int64_t k = 0; k < p.k; k++) {
            for (int64_t j = 0; j < p.n; j++)
                b[k][j] = from[k * p.b.row + j * p.b.column];
        }
        int64_t first = begin - matrix * p.m, rows = min_i64(p.m - first, end - begin);
        float *y = (float *)c->out[0].data + begin * p.n;
        UNROLLED for (int depth = 1; depth <= FEW; depth++) {
            if (depth == p.k)
                transform_span(&p, a + first * p.a.row, b, bias, y, rows, depth);
        }
        begin += rows;
    }
}

static tarn_status *run_narrow(step *s) {
    call *c = &s->call;
    parallel_for(tensor_count(c->out) / ((const matmul_params *)c->params)->n, 2 * FEW,
                 transform_rows, c);
    if (c->fused.residual || c->fused.activation.function != UNARY_None)
        parallel_for(tensor_count(c->out), 1, finish_range, c);
    return NULL;
}

static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    (void)context;
    const call *c = &s->call;
    const matmul_params *p = c->params;
    tarn_dtype type = c->out[0].type;
    bool has_bias = tensor_present(call_bias(c)),
         is_plain = p->alpha == 1 && (!has_bias || p->beta == 1);
    bool takes = dtype_bits(type) >= 32 && is_plain && c->fused.activation.function == UNARY_None;
    if (type == TARN_FLOAT64)
        takes = is_plain || !has_bias;
    if (type == TARN_FLOAT32)
        takes = is_plain && p->n <= FEW && p->k <= FEW && (!has_bias || matmul_bias_is_a_row(c));
    if (!takes || !p->k || (has_bias && call_bias(c)->shape.rank > c->out[0].shape.rank))
        return declined();
    s->detail = type == TARN_FLOAT32 ? "matmul:quads" : "matmul:typed";
    s->run = type == TARN_FLOAT32 ? run_narrow : run_typed;
    return NULL;
}

const kernel SIMD(other_matmul_kernels)[] = {
    {"matmul", prepare_matmul, .priority = PRIORITY_SPECIAL}, {0}};
