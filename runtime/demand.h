/* Which part of a program a run needs, if it asks for only some of the outputs. */
#ifndef TARN_RUNTIME_DEMAND_H
#define TARN_RUNTIME_DEMAND_H

#include "runtime/program.h"

/* Zero-initialise to start. Functions that take a NULL demand treat it as one for everything. */
typedef struct demand {
    bool *outputs;   /* those that the rest was worked out for */
    bool *nodes;     /* by position */
    bool *read;      /* by edge id, like the next: something that runs reads it */
    bool *handed_on; /* it is returned, or read in a later segment than its own */
} demand;

/* `wanted` has an entry for each of the program's outputs. Repeating the last request is cheap. */
TARN_MUST_USE tarn_status *demand_update(demand *d, region *r, const program *p,
                                         const bool *wanted);

static inline bool demand_runs(const demand *d, size_t position) {
    return !d || d->nodes[position];
}

static inline bool demand_has_output(const demand *d, const segment *s, size_t index) {
    return !d || d->handed_on[((const edge *)s->outputs.items[index])->id];
}

/* Whether it asks for just those of the segment's outputs that are marked. */
static inline bool demand_matches(const demand *d, const segment *s, const bool *outputs) {
    for (size_t i = 0; i < s->outputs.count; i++) {
        if (outputs[i] != demand_has_output(d, s, i))
            return false;
    }
    return true;
}

bool demand_has_segment(const demand *d, const segment *s);

#endif
