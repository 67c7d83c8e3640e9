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

/* The generator as it will be after that many draws. */
generator generator_after(generator g, int64_t draws);

/* In [0, 1). Each is one draw. */
void random_uniforms(generator *g, double *to, int64_t count);

#endif
