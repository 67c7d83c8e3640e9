/* The second stage of planning: one segment, at concrete sizes. */
#ifndef TARN_RUNTIME_PLAN_H
#define TARN_RUNTIME_PLAN_H

#include "base/team.h"
#include "runtime/blueprint.h"

/* Steps that repeat, on `samples` of the batch at a time. */
typedef struct batch_loop {
    size_t first_mark; /* its place among the steps */
    int64_t batch, samples;
    int64_t at; /* the first sample of the slice, during a run */
} batch_loop;

typedef enum buffer_kind { BUFFER_ARENA, BUFFER_INPUT, BUFFER_OUTPUT, BUFFER_SLICE } buffer_kind;

/* The memory behind one tensor, and any views of it. */
typedef struct buffer {
    buffer_kind kind;
    bool on_gpu;
    size_t index; /* among the segment's inputs or outputs */
    size_t bytes;
    size_t last_step;
    size_t offset; /* in the arena */
    void *own;     /* in place of the arena, with SEPARATE_ALLOCATIONS */
    /* For a slice: the part of `whole` that `loop` has reached. */
    struct buffer *whole;
    const batch_loop *loop;
} buffer;

typedef enum step_role { COMPUTES, UPLOADS, DOWNLOADS } step_role;

typedef struct planned_step {
    step step; /* first, so that one leads to the other */
    step_role role;
    /* For the inputs and then the outputs. NULL where the tensor's data is set once and for all. */
    buffer **buffers;
    buffer *scratch;
    const node *node; /* for names */
    const char *family;
    const char *reason;  /* why it is not on the GPU that was asked for; may be NULL */
    double joined_flops; /* of a chain, whose call has no operator */
    batch_loop *loop;    /* set for the mark at either end of one, which has no kernel or node */
} planned_step;

typedef struct plan {
    region memory;
    const blueprint *blueprint; /* must outlive it */
    team team;
    tensor *inputs;     /* those that are keyed have data */
    tensor *outputs;    /* those that are not demanded are not present */
    size_t *grown_from; /* for an output with a capacity: the input whose memory it is */
    list steps;         /* of planned_step */
    size_t arena_bytes;
    device_lane *lane; /* NULL in a plan for the CPU alone */
    size_t gpu_arena_bytes;
    bool *on_gpu, *outputs_on_gpu; /* as in the request; the second is the end of the first */
    struct replay *replay;         /* NULL unless its work on the GPU can be recorded */
} plan;

static inline bool plan_makes_on_gpu(const plan *p, size_t output) {
    return p->lane && p->outputs_on_gpu[output] && p->outputs[output].type != TARN_STRING;
}

/* `lane` has been entered, or is NULL. The result is NULL if the blueprint does not fit. */
TARN_MUST_USE tarn_status *plan_create(const environment *env, device_lane *lane,
                                       const blueprint *b, const plan_request *r, plan **result);

bool plan_fits(const plan *p, const plan_request *r);
void plan_free(plan *p);

/* Sets each buffer's `last_step`. */
void find_last_steps(plan *p);

/* Gives each arena buffer an offset, from the steps that it lives through. */
TARN_MUST_USE tarn_status *arena_lay_out(plan *p);

#endif
