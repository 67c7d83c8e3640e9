/* Random numbers for operators: SplitMix64. Not for secrets. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_RANDOM_H
#define TARN_BACKENDS_CPU_SUPPORT_RANDOM_H

#include "graph/ops/random_stream.h"

typedef struct generator {
    uint64_t state;
} generator;

/* A generator for one run, which takes the stream's next `draws` numbers for itself. With no
 * stream, its numbers are new each time, in a forked child too. */
generator generator_take(random_stream *stream, int64_t draws);

/* In [0, 1). It is one draw. */
double random_uniform(generator *g);

enum { DRAWS_PER_NORMAL = 2 };

/* With mean 0 and variance 1. */
double random_normal(generator *g);

#endif
