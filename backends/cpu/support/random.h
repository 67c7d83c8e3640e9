/* Random numbers for operators: SplitMix64. Not for secrets. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_RANDOM_H
#define TARN_BACKENDS_CPU_SUPPORT_RANDOM_H

#include "base/memory.h"

typedef struct generator {
    uint64_t state;
} generator;

/* Unless `seeded`, each new generator gives different numbers. */
TARN_MUST_USE tarn_status *generator_new(region *r, bool seeded, uint64_t seed, void **result);

/* In [0, 1). */
double random_uniform(generator *g);

/* With mean 0 and variance 1. */
double random_normal(generator *g);

#endif
