/* Conv for cuDNN and matrix products for cuBLAS, each followed by our own epilogue. */
#include "backends/cuda/kernels.h"
#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/conv.h"

static tarn_status *check_library_limits(const step *s) {
    const call *c = &s->call;
    DECLINE_IF(c->in[0].type == TARN_BFLOAT16 && s->lane->device->capability < 80,
               "bfloat16 products need compute capability 8.0");
    DECLINE_IF(tensor_count(&c->in[0]) > INT32_MAX || tensor_count(&c->in[1]) > INT32_MAX ||
                   tensor_count(&c->out[0]) > INT32_MAX,
               "a tensor has 2^31 elements or more");
    return NULL;
}

typedef struct convolution {
    conv_job job;
    /* cuDNN pads both ends alike. Otherwise the input is padded into the start of the scratch. */
    pad_job padding;
    size_t padded_bytes;
    map_job epilogue;
} convolution;

static tarn_status *run_conv(step *s) {
    convolution *conv = s->state;
    conv->job.x = conv->padding.x = s->call.in[0].data;
    if (conv->padded_bytes) {
        conv->job.x = conv->padding.y = s->scratch;
        TRY(ON_LANE(s->lane, pad, &conv->padding));
    }
    conv->job.w = s->call.in[1].data;
    conv->job.y = s->call.out[0].data;
    conv->job.workspace =
        conv->job.workspace_bytes ? (char *)s->scratch + conv->padded_bytes : NULL;
    TRY(ON_LANE(s->lane, conv, &conv->job));
    return run_epilogue(s, &conv->epilogue);
}

static bool pads_alike(const window *w) {
    for (const window_axis *a = w->axes; a < w->axes + w->rank; a++) {
        if (floor_div(a->in + 2 * a->pad_begin - window_extent(a), a->stride) + 1 != a->out)
            return false;
    }
    return true;
}

static tarn_status *plan_padding(convolution *conv, const window *w, const tensor *x) {
    pad_job *job = &conv->padding;
    *job =
        (pad_job){.element_size = (int)tarn_dtype_size(x->type), .in = x->shape, .out = x->shape};
    for (int a = 0; a < x->shape.rank; a++) {
        job->axes[a].kept = x->shape.dims[a];
        if (a >= 2) {
            job->axes[a].before = w->axes[a - 2].pad_begin;
            job->out.dims[a] += w->axes[a - 2].pad_begin + w->axes[a - 2].pad_end;
        }
    }
    bool overflow = false;
    job->count = 1;
    for (int a = 0; a < x->shape.rank; a++)
        job->count = checked_mul(job->count, job->out.dims[a], &overflow);
    DECLINE_IF(overflow || job->count > INT32_MAX, "the padded input has 2^31 elements or more");
    conv->padded_bytes = (size_t)round_up(job->count * job->element_size, DEVICE_ALIGNMENT);
    return NULL;
}

/* A single spatial axis gains a second, of length 1. */
static tarn_status *describe_conv(const step *s, const convolution *conv, conv_problem *problem) {
    const call *c = &s->call;
    const conv_params *p = c->params;
    const shape *x = conv->padded_bytes ? &conv->padding.out : &c->in[0].shape;
    *problem = (conv_problem){.type = c->in[0].type,
                              .rank = x->rank < 4 ? 4 : x->rank,
                              .groups = (int)p->groups,
                              .direct = s->lane->device->no_winograd,
                              .tf32 = s->lane->device->tf32};
    for (int a = 0; a < problem->rank; a++) {
        bool real = a < x->rank;
        problem->x[a] = real ? (int)x->dims[a] : 1;
        problem->w[a] = real ? (int)c->in[1].shape.dims[a] : 1;
        problem->y[a] = real ? (int)c->out[0].shape.dims[a] : 1;
        if (a < 2)
            continue;
        window_axis axis = real ? p->window.axes[a - 2] : window_identity(1);
        DECLINE_IF(axis.in + 2 * axis.pad_begin > INT32_MAX || axis.stride > INT32_MAX ||
                       axis.dilation > INT32_MAX,
                   "the window is too large for cuDNN");
        problem->pads[a - 2] = conv->padded_bytes ? 0 : (int)axis.pad_begin;
        problem->strides[a - 2] = (int)axis.stride;
        problem->dilations[a - 2] = (int)axis.dilation;
    }
    return NULL;
}

tarn_status *cuda_prepare_conv(region *memory, step *s) {
    const call *c = &s->call;
    const window *w = &((const conv_params *)c->params)->window;
    DECLINE_IF(w->rank > CONV_RANK - 2, "cuDNN takes at most 3 spatial axes");
    TRY(check_library_limits(s));
    convolution *conv;
    NEW(memory, conv, 1);
    if (!pads_alike(w))
        TRY(plan_padding(conv, w, &c->in[0]));
    conv_problem problem;
    TRY(describe_conv(s, conv, &problem));
    const cuda_module *module = s->lane->device->module;
    cuda_result planned = module->plan_conv(s->lane->queue, &problem, &conv->job);
    TRY(region_defer(memory, module->free_conv, conv->job.plan));
    TRY(lane_status(s->lane, planned));

    shape per_channel = {w->rank + 1, {c->out[0].shape.dims[1], 1, 1, 1}};
    prepare_epilogue(c, &per_channel, 1, &conv->epilogue);
    s->scratch_bytes = conv->padded_bytes + conv->job.workspace_bytes;
    s->detail = "cudnn";
    s->state = conv;
    s->run = run_conv;
    return NULL;
}

typedef struct product {
    gemm_job job;
    walk batch; /* over the output, A and B; cuBLAS takes its last axis in one call */
    map_job epilogue;
} product;

static tarn_status *run_matmul(step *s) {
    product *p = s->state;
    const walk *w = &p->batch;
    for (cursor c = cursor_start(w, 0, walk_count(w)); c.length; cursor_next(w, &c)) {
        p->job.c = tensor_at(&s->call.out[0], c.offset[0]);
        p->job.a.data = tensor_at(&s->call.in[0], c.offset[1]);
        p->job.b.data = tensor_at(&s->call.in[1], c.offset[2]);
        TRY(ON_LANE(s->lane, gemm, &p->job));
    }
    return run_epilogue(s, &p->epilogue);
}

/* A stride along an axis of length 1 may be anything, but cuBLAS checks it all the same. */
static gemm_operand describe_matrix(const matrix_strides *s, int64_t rows, int64_t columns,
                                    int64_t batch_stride) {
    bool transposed = s->column != 1;
    int64_t leading = transposed ? max_i64(s->column, rows) : max_i64(s->row, columns);
    return (gemm_operand){NULL, transposed, (int)leading, batch_stride};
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

tarn_status *cuda_prepare_matmul(region *memory, step *s) {
    const call *c = &s->call;
    const matmul_params *params = c->params;
    TRY(check_library_limits(s));
    TRY(lane_status(s->lane, s->lane->device->module->plan_gemm(s->lane->queue)));
    product *p;
    NEW(memory, p, 1);
    p->batch = batch_walk(params);
    p->job =
        (gemm_job){.a = describe_matrix(&params->a, params->m, params->k, walk_step(&p->batch, 1)),
                   .b = describe_matrix(&params->b, params->k, params->n, walk_step(&p->batch, 2)),
                   .type = c->out[0].type,
                   .m = (int)params->m,
                   .n = (int)params->n,
                   .k = (int)params->k,
                   .batch = (int)p->batch.dims[p->batch.rank - 1],
                   .alpha = params->alpha,
                   .tf32 = s->lane->device->tf32};
    prepare_epilogue(c, &call_bias(c)->shape, params->beta, &p->epilogue);
    s->detail = "cublas";
    s->state = p;
    s->run = run_matmul;
    return NULL;
}
