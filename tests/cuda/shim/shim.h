/* What the stand-ins share. */
#ifndef TARN_TESTS_CUDA_SHIM_SHIM_H
#define TARN_TESTS_CUDA_SHIM_SHIM_H

#include <cuda_runtime_api.h>
#include <functional>
#include <vector>

namespace shim {

/* Aborts on what would be undefined on a GPU. */
void require(bool condition, const char *rule);

long setting(const char *name, long fallback);

/* Counts a call, and gives its error if it is to fail. */
cudaError_t count_call();

/* For the report. `objects` counts all that is to be freed. */
enum counter {
    objects,
    allocations,
    uploads,
    downloads,
    launches,
    replays,
    products,
    matrices,
    COUNTERS
};
void count(counter which, long change = 1);

/* Work runs only when something waits for it, so a missing wait gives a wrong result every time. */
using work = std::function<void()>;
cudaError_t enqueue(cudaStream_t stream, work item);

/* Device memory is readable only while one of these lives, and only one lives at a time. */
struct device_access {
    device_access();
    ~device_access();
    device_access(const device_access &) = delete;
};

/* Needs a device_access, which running work has. */
bool is_device_memory(const void *start, size_t bytes);

/* Runs `thread` for every thread of the grid. */
void run_grid(unsigned blocks, unsigned threads, const work &thread);

/* A library's operands. Like the real ones, it drops bits of float32 wherever TF32 is allowed. */
std::vector<double> fetch(int type, const void *data, size_t count, size_t alignment, bool tf32);
void deliver(int type, void *data, std::vector<double> &values, size_t alignment);
void spoil_workspace(void *workspace, size_t bytes);

/* Where the libraries spend their time. */
inline void add_multiple(double *sums, double factor, const double *terms, long count) {
#pragma omp simd
    for (long i = 0; i < count; i++)
        sums[i] += factor * terms[i];
}

/* Counts the making of a library's object, which fails like any call. */
template <class Object> bool create(Object **object, Object value = {}) {
    if (count_call())
        return false;
    *object = new Object(value);
    count(objects);
    return true;
}

template <class Object> void destroy(Object *object) {
    require(object, "only an object is destroyed");
    delete object;
    count(objects, -1);
}

} // namespace shim

#endif
