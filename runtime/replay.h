/* A plan's steps on the GPU, recorded so that one call launches them all.
 *
 * A recording holds addresses: the arena's, and those of the inputs and outputs that are on the
 * GPU. It is made the second time that a set of them is met, as making one costs more than a run.
 */
#ifndef TARN_RUNTIME_REPLAY_H
#define TARN_RUNTIME_REPLAY_H

#include "runtime/plan.h"

/* Outputs that the caller holds until the next run take turns at a few addresses. */
enum { MOST_RECORDINGS = 4 };

typedef struct recording {
    const void **addresses;
    void *launches; /* the driver's; NULL until it is made */
    bool spoilt;    /* it was tried in vain */
} recording;

typedef struct replay {
    const device_driver *driver;
    size_t first, end; /* among the plan's steps */
    size_t ends;       /* the segment's inputs and outputs */
    recording recordings[MOST_RECORDINGS];
    size_t oldest;
} replay;

/* If no step on the GPU waits for one on the CPU, puts them side by side, after all the uploads,
 * and sets the plan's `replay`. */
TARN_MUST_USE tarn_status *replay_prepare(plan *p, size_t ends);

/* The recording for a run on these tensors, which are the inputs and then the outputs. NULL if
 * their addresses are new. */
recording *replay_find(const plan *p, const tensor *const *ends);

#endif
