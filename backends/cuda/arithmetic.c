/* Elementwise operators, which are all one kernel, and Softmax. */
#include "backends/cuda/kernels.h"
#include "graph/ops/nn/channel_norm.h"

static void start_map(map_job *job, map_form form, const tensor *out, const tensor *in, int count) {
    job->form = form;
    job->factor = 1;
    job->count = tensor_count(out);
    job->positions = walk_broadcast(out, in, count);
}

static tarn_status *run_map(step *s) {
    map_job *job = s->state;
    job->out = map_operand_of(&s->call.out[0]);
    for (int i = 0; i < s->call.inputs; i++) {
        if (cuda_reads_input(s->call.op, i))
            job->in[i] = map_operand_of(&s->call.in[i]);
    }
    return ON_LANE(s->lane, map, job);
}

/* `in` has the shapes that the first inputs broadcast as. */
static tarn_status *prepare_map(region *memory, step *s, map_form form, const tensor *in, int count,
                                map_job **job) {
    NEW(memory, *job, 1);
    start_map(*job, form, &s->call.out[0], in, count);
    for (int i = 0; i < count; i++) {
        if (tensor_count(&in[i]) == (*job)->count)
            s->in_place_inputs |= INPUT(i);
    }
    s->state = *job;
    s->run = run_map;
    return NULL;
}

tarn_status *cuda_prepare_unary(region *memory, step *s) {
    map_job *job;
    TRY(prepare_map(memory, s, MAP_UNARY, s->call.in, 1, &job));
    job->activation = *(const unary *)s->call.params;
    return NULL;
}

tarn_status *cuda_prepare_cast(region *memory, step *s) {
    return prepare_map(memory, s, MAP_UNARY, s->call.in, 1, &(map_job *){0});
}

tarn_status *cuda_prepare_clip(region *memory, step *s) {
    const tensor scalars[3] = {s->call.in[0]};
    return prepare_map(memory, s, MAP_CLIP, scalars, 3, &(map_job *){0});
}

tarn_status *cuda_prepare_where(region *memory, step *s) {
    return prepare_map(memory, s, MAP_WHERE, s->call.in, 3, &(map_job *){0});
}

/* Each later input is folded into the output by a job of its own. */
static tarn_status *run_fold(step *s) {
    map_job *job = s->state;
    for (int i = 1; i < s->call.inputs; i++, job++) {
        job->out = map_operand_of(&s->call.out[0]);
        job->in[0] = i == 1 ? map_operand_of(&s->call.in[0]) : job->out;
        job->in[1] = map_operand_of(&s->call.in[i]);
        TRY(ON_LANE(s->lane, map, job));
    }
    return NULL;
}

static tarn_status *prepare_fold(region *memory, step *s) {
    const call *c = &s->call;
    const broadcast_params *p = c->params;
    DECLINE_IF(p->function == BINARY_Add && tarn_dtype_size(c->out[0].type) == 2,
               "on CUDA, a sum of several 16-bit inputs would be rounded at each");
    map_job *jobs;
    NEW(memory, jobs, (size_t)c->inputs - 1);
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

tarn_status *cuda_prepare_broadcast(region *memory, step *s) {
    const call *c = &s->call;
    const broadcast_params *p = c->params;
    DECLINE_IF(c->in[0].type == TARN_BOOL, "the CUDA kernel does not take bool");
    if (c->inputs == 1)
        return cuda_prepare_cast(memory, s);
    if (c->inputs > 2)
        return prepare_fold(memory, s);
    tensor pair[] = {c->in[0], c->in[1]};
    for (int k = 0; k < p->trailing_ones; k++)
        pair[1].shape.dims[pair[1].shape.rank++] = 1;
    map_job *job;
    TRY(prepare_map(memory, s, MAP_BINARY, pair, 2, &job));
    job->function = p->function;
    job->factor = p->mean ? 2 : 1;
    return NULL;
}

tarn_status *cuda_prepare_batch_norm(region *memory, step *s) {
    const batch_norm_params *p = s->call.params;
    DECLINE_IF(p->training, "the CUDA kernel does not take training_mode");
    map_job *job;
    TRY(prepare_map(memory, s, MAP_NORM, s->call.in, 1, &job));
    const tensor channels = {.shape = {2, {p->channels, 1}}};
    const tensor in[] = {{.shape = {3, {p->outer, p->channels, p->inner}}}, channels, channels};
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

tarn_status *run_epilogue(step *s, map_job *job) {
    job->out = job->in[0] = map_operand_of(&s->call.out[0]);
    /* As in BLAS, a bias that is scaled by 0 is not read. */
    if (job->factor != 0)
        job->in[1] = map_operand_of(call_bias(&s->call));
    job->in[2] = map_operand_of(call_residual(&s->call));
    bool idle = !job->in[1].data && !job->in[2].data && job->activation.function == UNARY_None;
    return idle ? NULL : ON_LANE(s->lane, map, job);
}

static tarn_status *run_softmax(step *s) {
    const softmax_params *p = s->call.params;
    softmax_job job = {.x = map_operand_of(&s->call.in[0]),
                       .y = map_operand_of(&s->call.out[0]),
                       .logarithm = p->kind == SOFTMAX_LOG,
                       .rows = p->outer * p->inner,
                       .length = p->length,
                       .inner = p->inner};
    /* Where rows lie side by side, a thread each reads neighbouring elements already. */
    job.team = p->inner >= WARP ? 1 : choose_team(job.length, job.rows);
    return ON_LANE(s->lane, softmax, &job);
}

tarn_status *cuda_prepare_softmax(region *memory, step *s) {
    (void)memory;
    DECLINE_IF(((const softmax_params *)s->call.params)->kind == SOFTMAX_HARD,
               "it has no CUDA kernel");
    s->run = run_softmax;
    return NULL;
}
