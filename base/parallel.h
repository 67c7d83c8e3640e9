/* Loops that the current team shares. */
#ifndef TARN_BASE_PARALLEL_H
#define TARN_BASE_PARALLEL_H

#include "base/team.h"

#include <stdint.h>

/* `thread` is below parallel_threads(), and picks that thread's share of any scratch memory. */
typedef void parallel_body(void *context, int64_t begin, int64_t end, int thread);

/* Calls `body` on ranges that cover [0, count). Each thread starts on a share of its own, and then
 * helps those that are behind. `cost` is roughly the elements that one item touches; work too small
 * to repay waking the team stays on the calling thread. */
void parallel_for(int64_t count, int64_t cost, parallel_body *body, void *context);

/* The same, for items that share some set-up, `group` at a time. A range ends within a group only
 * where a thread's share does. With a group of `count`, each thread gets just its own share. */
void parallel_for_groups(int64_t count, int64_t group, int64_t cost, parallel_body *body,
                         void *context);

/* The threads that parallel work started from this thread may use. */
static inline int parallel_threads(void) {
    return team_current().threads;
}

#endif
