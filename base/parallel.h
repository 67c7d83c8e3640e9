/* Threads: those of OpenMP, which oneDNN uses too. */
#ifndef TARN_BASE_PARALLEL_H
#define TARN_BASE_PARALLEL_H

#include <stdint.h>

/* `thread` is below parallel_threads(), and picks that thread's share of any scratch memory. */
typedef void parallel_body(void *context, int64_t begin, int64_t end, int thread);

/* Covers [0, count) with one contiguous range for each thread. `cost` is roughly the elements that
 * one item touches; work too small to repay a fork stays on the calling thread. */
void parallel_for(int64_t count, int64_t cost, parallel_body *body, void *context);

/* The threads that parallel work started from this thread may use. */
int parallel_threads(void);

/* Sets that number, and returns the one before. */
int parallel_set_threads(int threads);

/* The CPUs that affinity and the cgroup quota allow. */
int available_cpus(void);

/* The tightest CPU quota of cgroup `path` and its ancestors under `root`, rounded up; 0 if none. */
int cgroup_cpu_quota(const char *root, const char *path);

#endif
