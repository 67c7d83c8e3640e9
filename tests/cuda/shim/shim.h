/* What the stand-ins share. */
#ifndef TARN_TESTS_SHIM_SHIM_H
#define TARN_TESTS_SHIM_SHIM_H

#include <cuda_runtime_api.h>

namespace shim {

/* Aborts on what would be undefined on a GPU. */
void require(bool condition, const char *rule);

/* Counts a call, and says whether it is the one to fail. */
bool call_fails();

/* Device memory is readable only while one of these lives, and only one lives at a time. */
struct device_access {
    device_access();
    ~device_access();
    device_access(const device_access &) = delete;
};

/* Needs a device_access. */
bool is_device_memory(const void *start, size_t bytes);

/* Runs `thread(argument)` for every thread of the grid. */
cudaError_t run_grid(unsigned blocks, unsigned threads, void (*thread)(void *), void *argument);

long setting(const char *name, long fallback);

} // namespace shim

#endif
