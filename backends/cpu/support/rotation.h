/* Turns pairs of one head's elements by their angles, for every spelling of rotary embedding. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_ROTATION_H
#define TARN_BACKENDS_CPU_SUPPORT_ROTATION_H

#include "backends/backend.h"

/* The strips are dense. `y` may be `x`. */
typedef struct rotation {
    strip x, y, cosines, sines;
    int64_t pairs;
    bool interleaved; /* a pair is two neighbours, not one element from each half */
    int64_t second;   /* from the angle of a pair's first element to that of its second */
} rotation;

/* For a kernel whose input 0 has the type of what is turned. It takes the step's state. */
TARN_MUST_USE tarn_status *prepare_rotation(prepare_context *context, step *s);

void step_rotate(const step *s, const rotation *r);

#endif
