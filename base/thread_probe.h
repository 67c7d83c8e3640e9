/* Finds out what would become of OpenMP's workers, since libgomp does not survive the attempt. */
#ifndef TARN_BASE_THREAD_PROBE_H
#define TARN_BASE_THREAD_PROBE_H

#include <stddef.h>

/* The stack that each gets. */
size_t worker_stack_bytes(void);

/* How many of `count` more such threads can exist at once. None is left when it returns. */
int probe_threads(int count);

#endif
