/* Runs steps that feed one another a band of lines at a time, so that what passes between them
 * stays in the cache and never exists whole. Each thread takes its own lines through all of them,
 * with no barrier, and repeats the few lines that its first windows share with its neighbour's. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_CHAIN_H
#define TARN_BACKENDS_CPU_SUPPORT_CHAIN_H

#include "backends/backend.h"
#include "backends/cpu/support/cpu.h"

enum { MOST_STAGES = 8 };

/* Output 0 of each is input 0 of the next, and has no other reader. All have `bands`. */
typedef struct stages {
    const step *steps[MOST_STAGES];
    int count;
} stages;

/* Whether they run faster as a chain, given that all but the last do. */
bool chain_pays(const cpu_description *cpu, const stages *s);

/* The call of `joined` has the inputs of each stage in turn, and then the last one's output. Those
 * that pass between stages need no data. */
TARN_MUST_USE tarn_status *chain_prepare(region *memory, const cpu_description *cpu,
                                         const stages *s, step *joined);

#endif
