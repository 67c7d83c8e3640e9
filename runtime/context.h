/* Everything that one run changes: plans, the arena and live values. A session keeps one context
 * for each run that has been in flight at once. */
#ifndef TARN_RUNTIME_CONTEXT_H
#define TARN_RUNTIME_CONTEXT_H

#include "runtime/plan.h"

typedef struct plan_cache {
    plan *plans[MAX_CACHED_PLANS]; /* the most recently used first, like the blueprints */
    blueprint *blueprints[MAX_CACHED_BLUEPRINTS];
    const tensor **inputs;  /* of the segment, during a run */
    const tensor **outputs; /* these follow the inputs */
    bool *on_gpu;           /* for both */
} plan_cache;

typedef struct context {
    struct context *next_idle;
    const environment *env;
    region memory;
    size_t segment_count;
    plan_cache *caches;   /* by segment id */
    tarn_value ***frames; /* by program id, then edge id */
    char *arena;
    size_t arena_bytes;
    device_lane lane;
    /* For the session: two for each of the model's inputs, and four for each output. */
    tarn_value **inputs;
    bool *grows;
    bool *wanted;
    bool *wanted_on_gpu;
    tarn_value **targets;
    tarn_value **results;
    bool
        *gpu_edges; /* wanted_on_gpu, by the id of the model's edge; only in a session on the GPU */
    demand demand;  /* of the last run that did not want every output */
    tarn_run_options options;
    uint64_t start_ns;
    uint64_t reported_ns; /* spent so far in steps that have been reported, and in reporting them */
} context;

TARN_MUST_USE tarn_status *context_create(const environment *env, const program_totals *totals,
                                          const tarn_model_info *info, context **result);
void context_free(context *c);

/* The segment's cache, with room for its inputs and outputs. */
TARN_MUST_USE tarn_status *context_cache(context *c, const segment *s, plan_cache **cache);

/* Finds or makes the plan, and its room on the GPU. */
TARN_MUST_USE tarn_status *context_plan(context *c, const plan_request *r, plan **result);

TARN_MUST_USE tarn_status *context_reserve_arena(context *c, size_t bytes);

/* An error if the caller wants the run to end. */
TARN_MUST_USE tarn_status *context_check_cancelled(const context *c);

uint64_t context_clock(void);

typedef struct step_start {
    uint64_t time, reported_ns;
} step_start;

static inline step_start context_start_step(const context *c) {
    return c->options.on_step ? (step_start){context_clock(), c->reported_ns} : (step_start){0};
}

/* For a run with `on_step`. */
void context_report(context *c, const planned_step *s, const tensor *out, step_start start);

/* Runs the steps on the tensors in `io`. The GPU has finished on return, even after an error. */
TARN_MUST_USE tarn_status *run_plan(context *c, const plan *p, const segment *s,
                                    const plan_cache *io, region *text);

/* Runs `p` on c->inputs, and gives c->results one reference for each wanted output. A result is
 * written into its tensor in c->targets, if there is one and it fits. */
TARN_MUST_USE tarn_status *context_run(context *c, const program *p,
                                       const tarn_run_options *options);

#endif
