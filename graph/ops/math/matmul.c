#include "graph/ops/math/matmul.h"

#include "graph/parser.h"

typedef struct matrices {
    shape batch;
    int64_t rows, columns;
} matrices;

/* A vector is one row on the left, and one column on the right. */
static matrices as_matrices(const shape *s, bool left, bool transposed, matrix_strides *strides) {
    matrices m = {.batch = *s};
    m.batch.rank = s->rank > 2 ? s->rank - 2 : 0;
    int64_t last = s->dims[s->rank - 1];
    int64_t outer = s->rank > 1 ? s->dims[s->rank - 2] : left ? 1 : last;
    int64_t inner = s->rank > 1 || left ? last : 1;
    m.rows = transposed ? inner : outer;
    m.columns = transposed ? outer : inner;
    strides->row = transposed ? 1 : inner;
    strides->column = transposed ? inner : 1;
    return m;
}

static void set_batch_strides(const matrices *m, const shape *batch, matrix_strides *strides) {
    tensor_broadcast_strides(&(tensor){.shape = m->batch}, batch, strides->batch);
    for (int a = 0; a < batch->rank; a++)
        strides->batch[a] *= m->rows * m->columns;
}

tarn_status *resolve_matmul(matmul_params *p, const tensor *a, const tensor *b, shape *out) {
    TRY(expect_rank(a, "A", 1, MAX_RANK));
    TRY(expect_rank(b, "B", 1, MAX_RANK));
    matrices left = as_matrices(&a->shape, true, p->transpose_a && a->shape.rank > 1, &p->a);
    matrices right = as_matrices(&b->shape, false, p->transpose_b, &p->b);
    REQUIRE(left.columns == right.rows,
            "shapes %s and %s do not multiply: the inner sizes are %" PRId64 " and %" PRId64,
            shape_format(&a->shape).text, shape_format(&b->shape).text, left.columns, right.rows);
    TRY(shape_broadcast(&left.batch, &right.batch, &p->batch));
    set_batch_strides(&left, &p->batch, &p->a);
    set_batch_strides(&right, &p->batch, &p->b);
    p->m = left.rows;
    p->k = left.columns;
    p->n = right.columns;
    *out = p->batch;
    if (a->shape.rank > 1)
        out->dims[out->rank++] = p->m;
    if (b->shape.rank > 1)
        out->dims[out->rank++] = p->n;
    return NULL;
}

int64_t matrix_offset(const matmul_params *p, const matrix_strides *s, int64_t index) {
    int64_t offset = 0;
    for (int a = p->batch.rank - 1; a >= 0; a--) {
        offset += index % p->batch.dims[a] * s->batch[a];
        index /= p->batch.dims[a];
    }
    return offset;
}

static tarn_status *parse_matmul(parser *p, void *params) {
    (void)p;
    *(matmul_params *)params = (matmul_params){.alpha = 1, .beta = 1};
    return NULL;
}

static tarn_status *infer_matmul(call *c) {
    TRY(expect_same_type(&c->in[1], "B", &c->in[0]));
    return resolve_matmul(c->params, &c->in[0], &c->in[1], &c->out[0].shape);
}

static tarn_status *parse_gemm(parser *p, void *params) {
    matmul_params *gemm = params;
    gemm->alpha = attr_float(p, "alpha", 1);
    gemm->beta = attr_float(p, "beta", 1);
    gemm->transpose_a = attr_int(p, "transA", 0);
    gemm->transpose_b = attr_int(p, "transB", 0);
    gemm->any_rank = parser_opset(p) >= 29;
    if (parser_opset(p) < 7)
        attr_present(p, "broadcast");
    return NULL;
}

static tarn_status *infer_gemm(call *c) {
    const tensor *bias = call_bias(c);
    if (!((const matmul_params *)c->params)->any_rank)
        TRY(expect_rank(&c->in[0], "A", 2, 2));
    TRY(expect_rank(&c->in[1], "B", 2, 2));
    TRY(expect_same_type(bias, "C", &c->in[0]));
    TRY(infer_matmul(c));
    return expect_broadcast(bias, "C", &c->out[0].shape);
}

static bool follows_batch(const edge *operand, const matrix_strides *s, int64_t batch) {
    return s->batch[0] == (edge_varies(operand) ? tensor_count(&operand->tensor) / batch : 0);
}

static bool take_samples(const node *n, int64_t batch, int64_t samples) {
    matmul_params *p = n->params;
    const edge *bias = node_bias(n);
    if (!p->batch.rank || p->batch.dims[0] != batch || !follows_batch(n->in[0], &p->a, batch) ||
        !follows_batch(n->in[1], &p->b, batch) || (bias && bias->tensor.shape.rank > 1) ||
        edge_is_constant(node_residual(n)))
        return false;
    p->batch.dims[0] = samples;
    return true;
}

bool matmul_bias_is_a_row(const call *c) {
    const matmul_params *p = c->params;
    const shape *s = &call_bias(c)->shape;
    return p->beta == 1 && shape_count(s) == p->n && (p->n == 1 || s->dims[s->rank - 1] == p->n);
}

#define TYPES (TYPES_FLOAT | TYPES_INDEX | TYPE(UINT32) | TYPE(UINT64))
#define USING(parse)                                                                               \
    PARAMS(parse, matmul_params), .engine = "matmul", .weight_inputs = INPUT(1),                   \
                                  .take_samples = take_samples,                                    \
                                  .flags = OP_FUSES | OP_WIDENS | OP_HAS_COLUMNS

const op_def matmul_ops[] = {
    {"MatMul", 1, 2, 2, TYPES, infer_matmul, USING(parse_matmul)},
    {"Gemm", 1, 2, 3, TYPES, infer_gemm, USING(parse_gemm), .bias_input = 2},
    {0},
};

static tarn_status *infer_narrow(call *c) {
    TRY(resolve_matmul(c->params, &c->in[0], &c->in[1], &c->out[0].shape));
    return !tensor_present(call_bias(c)) || matmul_bias_is_a_row(c) ? NULL : declined();
}

const op_def narrow_matmul_op = {"NarrowMatMul",
                                 .infer = infer_narrow,
                                 PARAMS(NULL, matmul_params),
                                 .engine = "narrow_matmul",
                                 .weight_inputs = INPUT(1),
                                 .bias_input = 2,
                                 .take_samples = take_samples,
                                 .flags = OP_FUSES | OP_HAS_COLUMNS};
