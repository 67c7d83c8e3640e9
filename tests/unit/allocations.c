#include "tests/unit/allocations.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

static _Atomic int64_t count, bytes, failing_at;

int __real_posix_memalign(void **memory, size_t alignment, size_t size);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    bytes += (int64_t)size;
    return ++count == failing_at ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

void allocations_watch(int64_t failing) {
    count = bytes = 0;
    failing_at = failing;
}

int64_t allocations_count(void) {
    return count;
}

int64_t allocations_bytes(void) {
    return bytes;
}
