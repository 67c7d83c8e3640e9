#include "backends/cpu/support/random.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Each draw adds this to the state, so any place in a stream is one product away. */
static const uint64_t STATE_STEP = 0x9E3779B97F4A7C15u;

static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

/* Forked children inherit the count and may read the same time, but differ in their ids. */
static uint64_t fresh_seed(void) {
    static atomic_uint_fast64_t made;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
    return scramble(scramble(nanoseconds) + (uint64_t)getpid()) + atomic_fetch_add(&made, 1);
}

generator generator_take(random_stream *stream, int64_t draws) {
    if (!stream)
        return (generator){scramble(fresh_seed())};
    uint64_t drawn = atomic_fetch_add(&stream->drawn, (uint64_t)draws);
    return (generator){scramble(stream->seed) + drawn * STATE_STEP};
}

generator generator_after(generator g, int64_t draws) {
    return (generator){g.state + (uint64_t)draws * STATE_STEP};
}

void random_uniforms(generator *g, double *to, int64_t count) {
    uint64_t state = g->state;
    for (int64_t i = 0; i < count; i++)
        to[i] = (double)(int64_t)(scramble(state += STATE_STEP) >> 11) * 0x1p-53;
    g->state = state;
}
