/* Elementwise operators, which are all one kind of job. */
#include "backends/cuda/kernels.h"
#include "graph/ops/contrib/attention.h"
#include "graph/ops/movement/generate.h"
#include "graph/ops/nn/channel_norm.h"

static void start_map(map_job *job, map_form form, const tensor *out, const tensor *in, int count) {
    job->form = form;
    job->factor = 1;
    job->count = tensor_count(out);
    job->positions = walk_broadcast(out, in, count);
}

static tarn_status *explain(const step *s, int form, int64_t value) {
    (void)s;
    return form == MAP_TOKENS
               ? fail(TARN_INVALID_ARGUMENT, "position %" PRId64 " is out of range", value)
               : fail(TARN_INVALID_ARGUMENT, "integer division by zero");
}

static tarn_status *run_map(step *s) {
    map_job *job = s->state;
    job->out = operand_of(&s->call.out[0]);
    for (int i = 0; i < s->call.inputs; i++) {
        if (device_reads_input(s->call.op, i))
            job->in[i] = operand_of(&s->call.in[i]);
    }
    job->alarm = alarm_of(s);
    return LAUNCH(s, map, job);
}

/* Inputs are read as they lie. The output is channels-last if one of its shape is. */
static void follow_layouts(call *c) {
    for (int i = 0; i < c->inputs; i++) {
        if (c->in[i].layout != LAYOUT_PLAIN && shape_equal(&c->in[i].shape, &c->out[0].shape))
            c->out[0].layout = c->in[i].layout;
    }
}

/* `in` has the shapes that the first inputs broadcast as. */
static tarn_status *prepare_map(const prepare_context *context, step *s, map_form form,
                                const tensor *in, int count, map_job **job) {
    NEW_JOB(context, s, *job, run_map);
    follow_layouts(&s->call);
    start_map(*job, form, &s->call.out[0], in, count);
    for (int i = 0; i < count; i++) {
        if (tensor_count(&in[i]) == (*job)->count)
            s->in_place_inputs |= INPUT(i);
    }
    s->explain_fault = explain;
    return NULL;
}

tarn_status *cuda_prepare_unary(const prepare_context *context, step *s) {
    const unary *u = s->call.params;
    DECLINE_IF(!dtype_is_float(s->call.in[0].type) &&
                   (u->function == UNARY_Shrink || u->function == UNARY_Erf),
               "the CUDA kernel takes only floats for this function");
    map_job *job;
    TRY(prepare_map(context, s, MAP_UNARY, s->call.in, 1, &job));
    job->activation = *u;
    return NULL;
}

tarn_status *cuda_prepare_gated(const prepare_context *context, step *s) {
    map_job *job;
    TRY(prepare_map(context, s, MAP_GATED, s->call.in, 2, &job));
    job->activation = *(const unary *)s->call.params;
    return NULL;
}

static scalar scalar_of(const tensor *t) {
    return (scalar){tensor_real(t, 0), tensor_integer(t, 0)};
}

tarn_status *cuda_prepare_fill(const prepare_context *context, step *s) {
    map_job *job;
    TRY(prepare_map(context, s, MAP_RAMP, NULL, 0, &job));
    job->first = scalar_of(&((const fill_params *)s->call.params)->value);
    return NULL;
}

tarn_status *cuda_prepare_range(const prepare_context *context, step *s) {
    map_job *job;
    TRY(prepare_map(context, s, MAP_RAMP, NULL, 0, &job));
    job->first = scalar_of(&s->call.in[0]);
    job->step = scalar_of(&s->call.in[2]);
    return NULL;
}

tarn_status *cuda_prepare_positions(const prepare_context *context, step *s) {
    map_job *job;
    TRY(prepare_map(context, s, MAP_TOKENS, s->call.in, 1, &job));
    job->step.integer = s->call.in[0].shape.rank <= 1;
    return NULL;
}

static tarn_status *run_key_mask(step *s) {
    map_job *job = s->state;
    if (((const key_mask_params *)s->call.params)->has_starts)
        job->in[1] = (operand){tensor_at(s->call.in, s->call.out[0].shape.dims[0]), TARN_INT32};
    return run_map(s);
}

tarn_status *cuda_prepare_key_mask(const prepare_context *context, step *s) {
    const key_mask_params *p = s->call.params;
    const int64_t *dims = s->call.out[0].shape.dims;
    map_job *job;
    NEW_JOB(context, s, job, run_key_mask);
    start_map(job, p->has_ends ? MAP_KEY_ENDS : MAP_KEY_FLAGS, s->call.out, NULL, 0);
    job->first.real = p->hidden;
    job->positions =
        (walk){3, {dims[0], dims[2], dims[3]}, {{dims[2] * dims[3], dims[3], 1}, {1}, {1}}};
    if (!p->has_ends)
        memcpy(job->positions.strides[1], p->steps, sizeof p->steps);
    return NULL;
}

tarn_status *cuda_prepare_cast(const prepare_context *context, step *s) {
    return prepare_map(context, s, MAP_UNARY, s->call.in, 1, &(map_job *){0});
}

tarn_status *cuda_prepare_clip(const prepare_context *context, step *s) {
    const tensor scalars[3] = {s->call.in[0]};
    return prepare_map(context, s, MAP_CLIP, scalars, 3, &(map_job *){0});
}

tarn_status *cuda_prepare_where(const prepare_context *context, step *s) {
    return prepare_map(context, s, MAP_WHERE, s->call.in, 3, &(map_job *){0});
}

/* Each later input is folded into the output by a job of its own. */
static tarn_status *run_fold(step *s) {
    map_job *job = s->state;
    for (int i = 1; i < s->call.inputs; i++, job++) {
        job->out = operand_of(&s->call.out[0]);
        job->in[0] = i == 1 ? operand_of(&s->call.in[0]) : job->out;
        job->in[1] = operand_of(&s->call.in[i]);
        TRY(LAUNCH(s, map, job));
    }
    return NULL;
}

static tarn_status *prepare_fold(const prepare_context *context, step *s) {
    const call *c = &s->call;
    const broadcast_params *p = c->params;
    DECLINE_IF(p->function == BINARY_Add && dtype_in(c->out[0].type, TYPES_HALF),
               "on CUDA, a sum of several 16-bit inputs would be rounded at each");
    follow_layouts(&s->call);
    map_job *jobs;
    NEW(context->memory, jobs, (size_t)c->inputs - 1);
    for (int i = 1; i < c->inputs; i++) {
        const tensor pair[] = {i == 1 ? c->in[0] : c->out[0], c->in[i]};
        start_map(&jobs[i - 1], MAP_BINARY, &c->out[0], pair, 2);
        jobs[i - 1].function = p->function;
    }
    jobs[c->inputs - 2].factor = p->mean ? c->inputs : 1;
    s->state = jobs;
    s->run = run_fold;
    return NULL;
}

tarn_status *cuda_prepare_broadcast(const prepare_context *context, step *s) {
    const call *c = &s->call;
    const broadcast_params *p = c->params;
    if (c->inputs == 1)
        return cuda_prepare_cast(context, s);
    if (c->inputs > 2)
        return prepare_fold(context, s);
    if (p->trailing_ones)
        s->call.in[1].layout = LAYOUT_PLAIN;
    tensor pair[] = {c->in[0], c->in[1]};
    for (int k = 0; k < p->trailing_ones; k++)
        pair[1].shape.dims[pair[1].shape.rank++] = 1;
    map_job *job;
    TRY(prepare_map(context, s, MAP_BINARY, pair, 2, &job));
    job->function = p->function;
    job->factor = p->mean ? 2 : 1;
    return NULL;
}

tarn_status *cuda_prepare_batch_norm(const prepare_context *context, step *s) {
    const batch_norm_params *p = s->call.params;
    DECLINE_IF(p->training, "the CUDA kernel does not take training_mode");
    /* Before opset 9, each position may have statistics of its own. */
    const shape *x = &s->call.in[0].shape;
    if (x->rank < 3 || p->channels != x->dims[1])
        step_use_layout(s, LAYOUT_PLAIN);
    map_job *job;
    TRY(prepare_map(context, s, MAP_NORM, s->call.in, 1, &job));
    const tensor channels = {.shape = {2, {p->channels, 1}}};
    const tensor in[] = {
        {.layout = s->call.in[0].layout, .shape = {3, {p->outer, p->channels, p->inner}}},
        channels,
        channels};

    job->positions = walk_broadcast(&in[0], in, 3);
    job->factor = p->epsilon;
    job->activation = s->call.fused.activation;
    return NULL;
}

void prepare_epilogue(const call *c, const shape *bias_shape, double beta, map_job *job) {
    const tensor in[] = {c->out[0], {.shape = *bias_shape}, *call_residual(c)};
    start_map(job, MAP_EPILOGUE, &c->out[0], in, 3);
    job->factor = beta;
    job->activation = c->fused.activation;
}

tarn_status *run_epilogue(step *s, map_job *job, bool summed) {
    job->out = job->in[0] = operand_of(&s->call.out[0]);
    /* As in BLAS, a bias that is scaled by 0 is not read. */
    if (!summed && job->factor != 0)
        job->in[1] = operand_of(call_bias(&s->call));
    if (!summed)
        job->in[2] = operand_of(call_residual(&s->call));
    bool idle = !job->in[1].data && !job->in[2].data && job->activation.function == UNARY_None;
    return idle ? NULL : LAUNCH(s, map, job);
}
