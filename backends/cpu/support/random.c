#include "backends/cpu/support/random.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>

static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

static uint64_t fresh_seed(const generator *g) {
    static atomic_uint_fast64_t made;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
    return scramble(scramble(nanoseconds) + (uintptr_t)g) + atomic_fetch_add(&made, 1);
}

tarn_status *generator_new(region *r, bool seeded, uint64_t seed, void **result) {
    generator *g;
    NEW(r, g, 1);
    g->state = scramble(seeded ? seed : fresh_seed(g));
    *result = g;
    return NULL;
}

double random_uniform(generator *g) {
    g->state += 0x9E3779B97F4A7C15u;
    return (double)(scramble(g->state) >> 11) * 0x1p-53;
}

double random_normal(generator *g) {
    double radius = sqrt(-2 * log(1 - random_uniform(g)));
    return radius * cos(2 * M_PI * random_uniform(g));
}
