/* Operators that go along axes: reductions, running sums, Softmax and the norms. */
#include "backends/cuda/kernels.h"
#include "graph/ops/math/order.h"
#include "graph/ops/movement/lines.h"

/* Where outputs lie side by side, a thread each reads neighbouring elements already. */
static int team_along(const walk *covered, int64_t outputs) {
    bool apart = walk_step(covered, 0) >= WARP && outputs >= BLOCK * BLOCK;
    return apart ? 1 : choose_team(walk_count(covered), outputs);
}

static tarn_status *run_reduce(step *s) {
    reduce_job *job = s->state;
    job->x = operand_of(s->call.in);
    job->y = operand_of(s->call.out);
    return LAUNCH(s, reduce, job);
}

static tarn_status *prepare_walks(const prepare_context *context, step *s, uint32_t axes,
                                  reduction kind, reduce_job **result) {
    reduce_job *job;
    NEW_JOB(context, s, job, run_reduce);
    reduce_walks(s->call.in, axes, &job->kept, &job->reduced);
    job->kind = kind;
    job->outputs = walk_count(&job->kept);
    job->count = walk_count(&job->reduced);
    job->team = team_along(&job->reduced, job->outputs);
    *result = job;
    return NULL;
}

static tarn_status *prepare_as_pool(const prepare_context *context, step *s) {
    const reduce_params *params = s->call.params;
    reduction r = params->reduction;
    pool p = {.kind = r == REDUCE_L1 || r == REDUCE_L2 ? POOL_LP
                      : r == REDUCE_MAX                ? POOL_MAX
                                                       : POOL_AVERAGE,
              .p = r == REDUCE_L2 ? 2 : 1};
    pool_start(&p, &s->call.in[0].shape);
    for (int a = 0; a < p.rank; a++) {
        if (params->axes >> a & 1)
            p.axes[a] = window_whole(p.axes[a].in);
    }
    shape kept = pool_output_shape(&p);
    if (params->keep_dims)
        step_use_layout(s, s->call.in[0].layout);
    else if (!layouts_coincide(&kept))
        step_use_layout(s, LAYOUT_PLAIN);
    p = pool_in_layout(&p, s->call.in[0].layout);
    return prepare_any_pool(context, s, &p, r == REDUCE_MEAN);
}

tarn_status *cuda_prepare_reduce(const prepare_context *context, step *s) {
    const reduce_params *p = s->call.params;
    reduction r = p->reduction;
    bool floats = dtype_is_float(s->call.in[0].type);
    if (floats && (r == REDUCE_SUM || r == REDUCE_MEAN || r == REDUCE_MAX || r == REDUCE_L1 ||
                   r == REDUCE_L2))
        return prepare_as_pool(context, s);
    DECLINE_IF(!floats && (r == REDUCE_L2 || r == REDUCE_LOG_SUM || r == REDUCE_LOG_SUM_EXP),
               "the CUDA kernel takes only floats for this reduction");
    return prepare_walks(context, s, p->axes, r, &(reduce_job *){0});
}

tarn_status *cuda_prepare_arg_extreme(const prepare_context *context, step *s) {
    const rank_params *p = s->call.params;
    reduce_job *job;
    TRY(prepare_walks(context, s, 1u << call_axis(&s->call), p->smallest ? REDUCE_MIN : REDUCE_MAX,
                      &job));
    job->gives_place = true;
    job->last_of_equals = p->last_of_equals;
    return NULL;
}

static tarn_status *run_cumulative(step *s) {
    cumulate_job *job = s->state;
    job->x = operand_of(s->call.in);
    job->y = operand_of(s->call.out);
    return LAUNCH(s, cumulate, job);
}

tarn_status *cuda_prepare_cumulative(const prepare_context *context, step *s) {
    const shape *x = &s->call.in[0].shape;
    DECLINE_IF(s->call.in[1].constancy == VARIABLE, "the CUDA kernel needs a constant axis");
    int64_t axis = tensor_integer(&s->call.in[1], 0);
    TRY(resolve_axis(&axis, x->rank));
    cumulate_job *job;
    NEW_JOB(context, s, job, run_cumulative);
    const cumulative_params *p = s->call.params;
    *job = (cumulate_job){.product = p->product, p->exclusive, p->reverse};
    job->length = x->dims[axis];
    job->lines = shape_count(x) / job->length;
    job->inner = shape_span(x, (int)axis + 1, x->rank);
    return NULL;
}

static tarn_status *run_softmax(step *s) {
    const softmax_params *p = s->call.params;
    softmax_job job = {.x = operand_of(&s->call.in[0]),
                       .y = operand_of(&s->call.out[0]),
                       .logarithm = p->kind == SOFTMAX_LOG,
                       .rows = p->outer * p->inner,
                       .length = p->length,
                       .inner = p->inner};
    /* Where rows lie side by side, a thread each reads neighbouring elements already. */
    job.team = p->inner >= WARP ? 1 : choose_team(job.length, job.rows);
    return LAUNCH(s, softmax, &job);
}

tarn_status *cuda_prepare_softmax(const prepare_context *context, step *s) {
    (void)context;
    DECLINE_IF(((const softmax_params *)s->call.params)->kind == SOFTMAX_HARD,
               "it has no CUDA kernel");
    s->run = run_softmax;
    return NULL;
}

static tarn_status *run_normalize(step *s) {
    normalize_job *job = s->state;
    for (int i = 0; i < 3; i++) {
        job->in[i] = operand_of(call_input(&s->call, i));
        job->out[i] = operand_of(call_output(&s->call, i));
    }
    return LAUNCH(s, normalize, job);
}

tarn_status *cuda_prepare_normalize(const prepare_context *context, step *s) {
    const normalize_params *p = s->call.params;
    normalizer z;
    normalizer_start(&z, &s->call);
    normalize_job *job;
    NEW_JOB(context, s, job, run_normalize);
    *job = (normalize_job){.kind = p->kind,
                           .epsilon = p->epsilon,
                           .statistics = walk_count(&z.kept),
                           .count = z.count,
                           .kept = z.kept,
                           .covered = z.covered};
    job->team = team_along(&z.covered, job->statistics);
    return NULL;
}
