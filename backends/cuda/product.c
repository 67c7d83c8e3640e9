/* Matrix products for cuBLASLt. Our own epilogue does what it leaves. */
#include "backends/cuda/kernels.h"
#include "graph/ops/math/matmul.h"

typedef struct product {
    gemm_job job;
    walk batch; /* over the output, A and B; cuBLASLt takes its last axis in one call */
    bool adds;  /* cuBLASLt adds the bias and the residual */
    map_job epilogue;
} product;

static tarn_status *run_matmul(step *s) {
    product *p = s->state;
    const walk *w = &p->batch;
    const tensor *residual = call_residual(&s->call);
    p->job.workspace = s->scratch;
    p->job.bias = p->adds ? operand_of(call_bias(&s->call)).data : NULL;
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        p->job.y = tensor_at(&s->call.out[0], c.offset[0]);
        p->job.a = tensor_at(&s->call.in[0], c.offset[1]);
        p->job.b = tensor_at(&s->call.in[1], c.offset[2]);
        p->job.residual =
            p->adds && tensor_present(residual) ? tensor_at(residual, c.offset[0]) : NULL;
        TRY(LAUNCH(s, gemm, &p->job));
    }
    return run_epilogue(s, &p->epilogue, p->adds);
}

static walk batch_walk(const matmul_params *p) {
    walk w = {.rank = p->batch.rank};
    for (int a = 0; a < w.rank; a++) {
        w.dims[a] = p->batch.dims[a];
        w.strides[0][a] = shape_span(&p->batch, a + 1, w.rank) * p->m * p->n;
        w.strides[1][a] = p->a.batch[a];
        w.strides[2][a] = p->b.batch[a];
    }
    walk_simplify(&w);
    return w;
}

/* Operand `k` of the batch. A stride along an axis of length 1 may be anything, but cuBLASLt checks
 * it all the same. */
static gemm_operand describe_matrices(const step *s, const walk *batch, int k,
                                      const matrix_strides *strides, int64_t rows,
                                      int64_t columns) {
    bool transposed = strides->column != 1;
    uint64_t starts = PACKET_BYTES;
    for (int a = 0; a < batch->rank; a++)
        starts |=
            (uint64_t)(batch->strides[k][a] * element_size_of(s->call.out)) * (batch->dims[a] > 1);
    return (gemm_operand){
        transposed, transposed ? max_i64(strides->column, rows) : max_i64(strides->row, columns),
        walk_step(batch, k), (uint32_t)(starts & -starts)};
}

/* A batch times one matrix is one taller product, if the batch's rows are equally spaced. */
static void fold_batch(gemm_problem *p) {
    if (p->batch == 1 || p->b.batch_stride || p->a.transposed)
        return;
    if (p->m == 1 && p->a.batch_stride >= p->k)
        p->a.leading = p->a.batch_stride;
    if (p->a.batch_stride == p->m * p->a.leading) {
        p->m *= p->batch;
        p->batch = 1;
    }
}

static tarn_status *plan(const prepare_context *context, step *s, gemm_problem problem,
                         product *p) {
    problem.has_bias = p->adds && tensor_present(call_bias(&s->call));
    problem.has_residual = p->adds && tensor_present(call_residual(&s->call));
    p->job = (gemm_job){0};
    cuda_result planned = cuda.module->plan_gemm(s->lane->queue->stream, &problem, &p->job);
    TRY(region_defer(context->memory, cuda.module->free_gemm, p->job.plan));
    return cuda_status(s->lane, planned);
}

tarn_status *cuda_prepare_matmul(const prepare_context *context, step *s) {
    const call *c = &s->call;
    const matmul_params *mp = c->params;
    TRY(check_library_limits(c));
    product *p;
    NEW_JOB(context, s, p, run_matmul);
    p->batch = batch_walk(mp);
    gemm_problem problem = {
        .a = describe_matrices(s, &p->batch, 1, &mp->a, mp->m, mp->k),
        .b = describe_matrices(s, &p->batch, 2, &mp->b, mp->k, mp->n),
        .y = describe_matrices(s, &p->batch, 0, &(matrix_strides){.column = 1}, mp->m, mp->n),
        .type = c->out[0].type,
        .m = mp->m,
        .n = mp->n,
        .k = mp->k,
        .batch = (int)p->batch.dims[p->batch.rank - 1],
        .alpha = mp->alpha,
        .tf32 = s->lane->queue->tf32};
    fold_batch(&problem);
    p->adds = !tensor_present(call_bias(c)) || matmul_bias_is_a_row(c);
    tarn_status *status = plan(context, s, problem, p);
    if (p->adds && tarn_status_code(status) == TARN_UNSUPPORTED) {
        tarn_status_free(status);
        p->adds = false;
        status = plan(context, s, problem, p);
    }
    prepare_epilogue(c, &call_bias(c)->shape, mp->beta, &p->epilogue);
    s->scratch_bytes = p->job.workspace_bytes;
    s->detail = "cublaslt";
    return status;
}
