/* Runs one plan: binds each step's memory and calls it, or replays what the GPU has recorded. */
#include "runtime/context.h"
#include "runtime/replay.h"
#include "runtime/work.h"

#include <stdio.h>
#include <time.h>

uint64_t context_clock(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (uint64_t)t.tv_sec * 1000000000u + (uint64_t)t.tv_nsec;
}

tarn_status *context_check_cancelled(const context *c) {
    const tarn_run_options *o = &c->options;
    if (o->should_stop && o->should_stop(o->user))
        return fail(TARN_CANCELLED, "the run was cancelled");
    if (o->timeout_ms && (context_clock() - c->start_ns) / 1000000 >= o->timeout_ms)
        return fail(TARN_CANCELLED, "the run passed its time limit of %" PRIu64 " ms",
                    o->timeout_ms);
    return NULL;
}

void context_report(context *c, const planned_step *s, const tensor *out, step_start start) {
    uint64_t duration = context_clock() - start.time;
    work done = s->step.call.op ? work_of(&s->step.call)
                                : (work){s->joined_flops, operand_bytes(&s->step.call)};
    char name[256];
    snprintf(name, sizeof name, "%s:%s", s->family, s->step.detail);
    tarn_step_info info = {.node = s->node->name,
                           .op = s->node->label,
                           .device = s->step.lane ? s->family : "cpu",
                           .kernel = name,
                           .reason = s->reason ? s->reason : "",
                           .layout = layout_name(out->layout),
                           .type = out->type,
                           .rank = (size_t)out->shape.rank,
                           .dims = out->shape.dims,
                           .start_ns = start.time - c->start_ns,
                           .duration_ns = duration,
                           .own_ns = duration - (c->reported_ns - start.reported_ns),
                           .flops = count_of(done.flops),
                           .bytes = count_of(done.bytes)};
    c->options.on_step(c->options.user, &info);
    c->reported_ns = start.reported_ns + (context_clock() - start.time);
}

static void *address(const context *c, const plan_cache *io, const buffer *b) {
    switch (b->kind) {
    case BUFFER_INPUT:
        return io->inputs[b->index]->data;
    case BUFFER_OUTPUT:
        return io->outputs[b->index]->data;
    case BUFFER_SLICE:
        return (char *)address(c, io, b->whole) +
               b->bytes / (size_t)b->loop->samples * (size_t)b->loop->at;
    default:
        return SEPARATE_ALLOCATIONS ? b->own : (b->on_gpu ? c->lane.arena : c->arena) + b->offset;
    }
}

/* Returns the mark to go on from. The last slice ends with the batch, and may repeat samples. */
static size_t pass_mark(batch_loop *loop, size_t mark) {
    int64_t last = loop->batch - loop->samples;
    if (mark != loop->first_mark && loop->at == last)
        return mark;
    loop->at = mark == loop->first_mark ? 0 : min_i64(loop->at + loop->samples, last);
    return loop->first_mark;
}

typedef struct runner {
    context *context;
    const plan *plan;
    const plan_cache *io;
    region *text;
    bool queued; /* the GPU may have work that has not finished */
} runner;

static tarn_status *wait_for_gpu(runner *r) {
    if (!r->queued)
        return NULL;
    r->queued = false;
    const step *culprit = NULL;
    tarn_status *status = r->plan->lane->driver->finish(r->plan->lane, &culprit);
    return culprit ? node_error(((const planned_step *)culprit)->node, status) : status;
}

static tarn_status *launch(runner *r, planned_step *s) {
    call *operands = &s->step.call;
    /* The outputs follow the inputs in one array. */
    for (int k = 0; k < operands->inputs + operands->outputs; k++) {
        if (s->buffers[k])
            operands->in[k].data = address(r->context, r->io, s->buffers[k]);
    }
    s->step.scratch = s->scratch ? address(r->context, r->io, s->scratch) : NULL;
    s->step.text = r->text;
    r->queued |= s->step.lane != NULL;
    return node_error(s->node, s->step.run(&s->step));
}

static tarn_status *run_steps(runner *r, size_t first, size_t end) {
    context *c = r->context;
    for (size_t i = first; i < end; i++) {
        planned_step *s = r->plan->steps.items[i];
        if (s->loop) {
            i = pass_mark(s->loop, i);
            continue;
        }
        TRY(context_check_cancelled(c));
        if (!s->step.lane)
            TRY(wait_for_gpu(r));
        step_start start = context_start_step(c);
        TRY(launch(r, s));
        if (!c->options.on_step)
            continue;
        TRY(wait_for_gpu(r));
        context_report(c, s, s->step.call.out, start);
    }
    return NULL;
}

/* The caller's should_stop is not asked, as it may use the GPU. */
static tarn_status *record(runner *r, recording *target) {
    device_lane *lane = r->plan->lane;
    const replay *range = r->plan->replay;
    TRY(lane->driver->start_recording(lane));
    tarn_status *launched = NULL;
    for (size_t i = range->first; !launched && i < range->end; i++)
        launched = launch(r, r->plan->steps.items[i]);
    tarn_status *ended = lane->driver->end_recording(lane, &target->launches);
    target->spoilt = tarn_status_code(ended) == TARN_UNSUPPORTED;
    tarn_status *status = status_first(launched, ended);
    if (status) {
        lane->driver->free_recording(target->launches);
        target->launches = NULL;
    }
    if (!target->spoilt)
        return status;
    tarn_status_free(status);
    return NULL;
}

static tarn_status *run_or_replay(runner *r) {
    const plan *p = r->plan;
    recording *known =
        p->replay && !r->context->options.on_step ? replay_find(p, r->io->inputs) : NULL;
    if (known && !known->launches && !known->spoilt)
        TRY(record(r, known));
    if (!known || !known->launches)
        return run_steps(r, 0, p->steps.count);
    TRY(run_steps(r, 0, p->replay->first));
    r->queued = true;
    TRY(p->lane->driver->replay(p->lane, known->launches));
    return run_steps(r, p->replay->end, p->steps.count);
}

tarn_status *run_plan(context *c, const plan *p, const segment *s, const plan_cache *io,
                      region *text) {
    runner r = {c, p, io, text};
    if (!p->lane)
        return run_steps(&r, 0, p->steps.count);
    if (memchr(p->on_gpu, true, segment_ends(s)))
        TRY(p->lane->driver->follow_caller(p->lane));
    tarn_status *status = run_or_replay(&r);
    return status_first(status, wait_for_gpu(&r));
}
