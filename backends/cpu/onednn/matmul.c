#include "graph/ops/math/matmul.h"

#include "backends/cpu/onednn/layer.h"
#include "backends/cpu/support/work.h"
#include "base/walk.h"

typedef struct matmul {
    layer layer;
    /* The primitive's own bias is one unscaled row. Any other is put in the output first. */
    bool seeds_output;
    /* More than 1 if the primitive takes one matrix of the batch at a time. */
    int64_t calls;
} matmul;

/* How the batch is shown to oneDNN. */
typedef enum batching { AS_ROWS, AS_BATCH, ONE_BY_ONE } batching;

static void seed_output(const call *c) {
    const tensor *bias = call_bias(c), *out = &c->out[0];
    float beta = ((const matmul_params *)c->params)->beta;
    bool has_residual = tensor_present(call_residual(c));
    walk w = walk_broadcast(out, bias, 1);
    for (cursor at = cursor_start(&w, 0, walk_count(&w)); at.length; cursor_next(&w, &at)) {
        float *to = (float *)out->data + at.offset[0];
        const float *from = (const float *)bias->data + at.offset[1];
        for (int64_t i = 0; i < at.length; i++)
            to[i] = beta * from[i * walk_step(&w, 1)] + (has_residual ? to[i] : 0);
    }
}

static tarn_status *run_matmul(step *s) {
    const matmul *m = s->state;
    const matmul_params *p = s->call.params;
    operands first;
    TRY(layer_start(s, &m->layer, &first));
    if (m->seeds_output)
        seed_output(&s->call);
    for (int64_t i = 0; i < m->calls; i++) {
        operands o = first;
        o.source = (const float *)o.source + matrix_offset(p, &p->a, i);
        o.weights = (const float *)o.weights + matrix_offset(p, &p->b, i);
        o.target = (float *)o.target + i * p->m * p->n;
        TRY(primitive_run(&m->layer.main, o));
    }
    layer_finish(s, &m->layer);
    return NULL;
}

/* Whether B is one matrix, and the rows of all of A's are equally spaced. */
static bool batch_is_rows(const matmul_params *p) {
    int64_t next = p->m * p->a.row;
    for (int a = p->batch.rank - 1; a >= 0; a--) {
        if (p->batch.dims[a] > 1 && (p->b.batch[a] || p->a.batch[a] != next))
            return false;
        next *= p->batch.dims[a];
    }
    return true;
}

/* An operand's shape and strides as the primitive sees it. */
typedef struct stack {
    shape shape;
    int64_t strides[MAX_RANK];
} stack;

static void append_axis(stack *s, int64_t length, int64_t stride) {
    s->strides[s->shape.rank] = stride;
    s->shape.dims[s->shape.rank++] = length;
}

/* With NULL strides, a dense stack over the whole batch. */
static stack stack_of(const matmul_params *p, batching how, const matrix_strides *strides,
                      int64_t rows, int64_t columns) {
    stack s = {0};
    for (int a = 0; how == AS_BATCH && a < p->batch.rank; a++) {
        int64_t stride = strides ? strides->batch[a]
                                 : shape_span(&p->batch, a + 1, p->batch.rank) * rows * columns;
        if (p->batch.dims[a] > 1)
            append_axis(&s, stride ? p->batch.dims[a] : 1, stride);
    }
    append_axis(&s, rows, strides ? strides->row : columns);
    append_axis(&s, columns, strides ? strides->column : 1);
    /* oneDNN recognises a layout by its strides, even those of broadcast axes. */
    int64_t span = rows * columns;
    for (int a = s.shape.rank - 3; a >= 0; a--) {
        if (!s.strides[a])
            s.strides[a] = span;
        span *= s.shape.dims[a];
    }
    return s;
}

static tarn_status *create(prepare_context *context, step *s, batching how) {
    const call *c = &s->call;
    const matmul_params *p = c->params;
    region *r = context->memory;
    matmul *m;
    NEW(r, m, 1);
    int64_t matrices = shape_count(&p->batch), rows = how == AS_ROWS ? matrices * p->m : p->m;
    stack a = stack_of(p, how, &p->a, rows, p->k), b = stack_of(p, how, &p->b, p->k, p->n);
    stack y = stack_of(p, how, NULL, rows, p->n);
    dnnl_memory_desc_t source, given, weights, bias = NULL, target;
    TRY(onednn_format(r, TARN_FLOAT32, &a.shape, a.strides, &source));
    TRY(onednn_format(r, TARN_FLOAT32, &b.shape, b.strides, &given));
    TRY(onednn_format(r, TARN_FLOAT32, &y.shape, y.strides, &target));
    weights = given;
    if (how == AS_ROWS && c->in[1].constancy != VARIABLE)
        TRY(onednn_format(r, TARN_FLOAT32, &b.shape, NULL, &weights));

    bool has_bias = tensor_present(call_bias(c)) && p->beta != 0;
    m->seeds_output = has_bias && (p->alpha != 1 || !matmul_bias_is_a_row(c));
    if (has_bias && !m->seeds_output) {
        stack row = {0};
        while (row.shape.rank < y.shape.rank - 1)
            append_axis(&row, 1, p->n);
        append_axis(&row, p->n, 1);
        TRY(onednn_format(r, TARN_FLOAT32, &row.shape, row.strides, &bias));
    }
    onednn_epilogue e = {p->alpha, m->seeds_output || tensor_present(call_residual(c)),
                         context->rounds_to_bfloat16};
    dnnl_primitive_attr_t attributes;
    TRY(onednn_attributes(r, &e, &attributes));
    primitive *main = &m->layer.main;
    TRY(primitive_create(r, main,
                         dnnl_matmul_primitive_desc_create(&main->choice, onednn_engine(), source,
                                                           weights, bias, target, attributes)));
    TRY(layer_prepare(context, s, &m->layer, given));
    m->calls = how == ONE_BY_ONE ? matrices : 1;
    s->state = m;
    s->run = run_matmul;
    return NULL;
}

/* An empty sum is declined with its empty operands: oneDNN would leave the output unwritten. */
static tarn_status *prepare_matmul(prepare_context *context, step *s) {
    if (s->call.in[0].type != TARN_FLOAT32)
        return declined();
    if (batch_is_rows(s->call.params))
        return create(context, s, AS_ROWS);
    tarn_status *status = create(context, s, AS_BATCH);
    if (!status || tarn_status_code(status) != TARN_UNSUPPORTED)
        return status;
    tarn_status_free(status);
    return create(context, s, ONE_BY_ONE);
}

const kernel onednn_matmul_kernels[] = {
    {"matmul", prepare_matmul, .cost = matmul_work},
    {0},
};
