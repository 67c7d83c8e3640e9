/* Loops that the current team shares. */
#ifndef TARN_BASE_PARALLEL_H
#define TARN_BASE_PARALLEL_H

#include "base/team.h"

#include <stdint.h>

/* `thread` is below parallel_threads(), and picks that thread's share of any scratch memory. */
typedef void parallel_body(void *context, int64_t begin, int64_t end, int thread);

/* Covers [0, count) with one contiguous range for each thread. `cost` is roughly the elements that
 * one item touches; work too small to repay a fork stays on the calling thread. */
void parallel_for(int64_t count, int64_t cost, parallel_body *body, void *context);

/* The threads that parallel work started from this thread may use. */
static inline int parallel_threads(void) {
    return team_current().threads;
}

#endif
