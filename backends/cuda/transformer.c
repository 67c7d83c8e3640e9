/* Attention, its cache, and rotary embedding. */
#include "backends/cuda/kernels.h"
#include "graph/ops/nn/rotary.h"

static tarn_status *explain_key_count(const step *s, int kind, int64_t keys) {
    (void)kind;
    return fail(TARN_INVALID_ARGUMENT, "nonpad_kv_seqlen holds %" PRId64 "; expected 0 to %" PRId64,
                keys, ((const attention_params *)s->call.params)->total);
}

static tarn_status *run_attention(step *s) {
    const call *c = &s->call;
    attention_job *job = s->state;
    for (int i = 0; i <= ATTENTION_VALUE; i++) {
        job->in[i] = operand_of(&c->in[i]);
        if (i && job->params.past)
            job->past[i] = operand_of(&c->in[ATTENTION_MASK + i]);
    }
    for (int i = 0; i <= ATTENTION_SCORES_OUTPUT; i++)
        job->out[i] = operand_of(call_output(c, i));
    for (int i = 0; i < job->params.mask_count; i++)
        job->masks[i] = operand_of(&c->in[job->params.masks[i].input]);
    job->key_counts = operand_of(call_input(c, ATTENTION_KEY_COUNTS));
    job->query_starts = operand_of(call_input(c, ATTENTION_QUERY_STARTS));
    job->sinks = operand_of(call_input(c, ATTENTION_SINKS));
    job->scores = s->scratch;
    job->alarm = alarm_of(s);
    return LAUNCH(s, attention, job);
}

tarn_status *cuda_prepare_attention(const prepare_context *context, step *s) {
    enum { LEAST_TILED_QUERIES = 8 };
    const call *c = &s->call;
    const attention_params *p = c->params;
    attention_job *job;
    NEW_JOB(context, s, job, run_attention);
    job->params = *p;
    job->sink_count = tensor_count(call_input(c, ATTENTION_SINKS));
    bool wide = c->in[0].type == TARN_FLOAT64;
    job->tiled = !wide && p->queries >= LEAST_TILED_QUERIES &&
                 !tensor_present(call_output(c, ATTENTION_SCORES_OUTPUT));
    bool overflow = false;
    int64_t bytes = checked_mul(p->problems * p->queries, p->total * (wide ? 8 : 4), &overflow);
    DECLINE_IF(overflow, "there are too many scores");
    s->scratch_bytes = job->tiled ? 0 : (size_t)bytes;
    s->detail = job->tiled ? "attention:tiles" : "attention:rows";
    s->explain_fault = explain_key_count;
    return NULL;
}

static tarn_status *explain_cache(const step *s, int kind, int64_t value) {
    const cache_params *p = s->call.params;
    switch (kind) {
    case BAD_LENGTH:
        return fail(TARN_INVALID_ARGUMENT,
                    "seqlens_k holds %" PRId64 ", but total_sequence_length is %" PRId64, value,
                    p->total);
    case BAD_QUERY_COUNT:
        return fail(TARN_INVALID_ARGUMENT,
                    "query_seqlens holds %" PRId64 ", which does not fit the queries and seqlens_k",
                    value);
    case SHORT_PAST:
        return fail(TARN_INVALID_ARGUMENT,
                    "seqlens_k implies %" PRId64 " earlier tokens, but past_key holds %" PRId64,
                    value, p->past_rows);
    default:
        return fail(TARN_INVALID_ARGUMENT,
                    "position %" PRId64 " is out of range for a cos_cache of %" PRId64, value,
                    s->call.in[CACHE_COS].shape.dims[0]);
    }
}

static tarn_status *run_cache(step *s) {
    const call *c = &s->call;
    const cache_params *p = c->params;
    cache_job job = {*p,
                     .angles = {operand_of(&c->in[CACHE_COS]), operand_of(&c->in[CACHE_SIN]),
                                p->pairs, p->interleaved},
                     .rows = max_i64(p->past_rows, p->total),
                     .table_rows = c->in[CACHE_COS].shape.dims[0], .alarm = alarm_of(s)};
    for (int i = 0; i <= CACHE_QUERY_COUNTS; i++) {
        if (device_reads_input(c->op, i))
            job.in[i] = operand_of(call_input(c, i));
    }
    for (int i = 0; i <= CACHE_QUERY_STARTS; i++)
        job.out[i] = operand_of(call_output(c, i));
    for (int i = 0; i <= CACHE_VALUE; i++)
        job.widths[i] = c->in[p->source[i]].shape.dims[2];
    return LAUNCH(s, cache, &job);
}

tarn_status *cuda_prepare_cache(const prepare_context *context, step *s) {
    (void)context;
    DECLINE_IF(((const cache_params *)s->call.params)->window,
               "the CUDA kernel does not take sliding_window_cache");
    s->run = run_cache;
    s->explain_fault = explain_cache;
    return NULL;
}

static tarn_status *explain_position(const step *s, int kind, int64_t position) {
    (void)kind;
    return fail(TARN_INVALID_ARGUMENT,
                "position %" PRId64 " is out of range for a cache of %" PRId64, position,
                s->call.in[ROTARY_COS].shape.dims[0]);
}

static tarn_status *run_rotate(step *s) {
    const call *c = &s->call;
    rotate_job *job = s->state;
    job->x = operand_of(c->in);
    job->y = operand_of(c->out);
    job->angles.cosines = operand_of(&c->in[ROTARY_COS]);
    job->angles.sines = operand_of(&c->in[ROTARY_SIN]);
    if (job->table_rows)
        job->positions = operand_of(&c->in[ROTARY_POSITIONS]);
    job->count = tensor_count(c->out);
    job->alarm = alarm_of(s);
    return LAUNCH(s, rotate, job);
}

tarn_status *cuda_prepare_rotary(const prepare_context *context, step *s) {
    const rotary_params *p = s->call.params;
    rotate_job *job;
    NEW_JOB(context, s, job, run_rotate);
    job->angles = (angle_tables){.pairs = p->pairs, .interleaved = p->interleaved};
    job->pitch = p->pairs;
    if (tensor_present(&s->call.in[ROTARY_POSITIONS]))
        job->table_rows = s->call.in[ROTARY_COS].shape.dims[0];
    job->from = job->to = heads_stack(&p->x, 1);
    job->cosines = job->sines = (matrix_stack){2,
                                               {{p->x.batch, p->token_strides[0]}, {p->x.count, 0}},
                                               {p->x.length, p->token_strides[1]}};
    s->explain_fault = explain_position;
    return NULL;
}

tarn_status *cuda_prepare_rotate_halves(const prepare_context *context, step *s) {
    const rotate_params *p = s->call.params;
    const shape *y = &s->call.out[0].shape;
    rotate_job *job;
    NEW_JOB(context, s, job, run_rotate);
    *job = (rotate_job){.angles = {.pairs = p->half, .second = p->half},
                        .pitch = 1,
                        .from = p->stacks[0],
                        .cosines = p->stacks[ROTARY_COS],
                        .sines = p->stacks[ROTARY_SIN]};
    stack_broadcast(y, y, &job->to);
    return NULL;
}
