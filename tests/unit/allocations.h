/* Watches the library's own allocations. oneDNN's are not seen. */
#ifndef TARN_TESTS_ALLOCATIONS_H
#define TARN_TESTS_ALLOCATIONS_H

#include <stdint.h>

/* Restarts the count. The allocation with number `failing`, from 1, will fail; 0 for none. */
void allocations_watch(int64_t failing);

int64_t allocations_count(void);
int64_t allocations_bytes(void);

#endif
