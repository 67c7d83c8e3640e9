/* Device memory that the host cannot touch, streams, and failures on request. */
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "shim.h"

struct CUstream_st {};

namespace {

/* Addresses are never used twice, so a use after freeing is seen too. */
constexpr size_t ADDRESS_SPACE = size_t{1} << 36, GAP = 256;

struct device {
    std::mutex lock;
    char *start = (char *)mmap(nullptr, ADDRESS_SPACE, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t used = 0, live_bytes = 0;
    std::map<const char *, size_t> live;
    std::atomic<long> calls{0}, streams{0};
    long allocations = 0, uploads = 0, downloads = 0;

    ~device() {
        const char *path = getenv("SHIM_REPORT");
        FILE *file = path ? fopen(path, "w") : nullptr;
        if (!file)
            return;
        fprintf(
            file,
            R"({"calls": %ld, "allocations": %ld, "uploads": %ld, "downloads": %ld, "leaks": %ld})",
            calls.load(), allocations, uploads, downloads, (long)live.size() + streams);
        fclose(file);
    }

    void protect(int protection) {
        shim::require(mprotect(start, used, protection) == 0, "mprotect works");
    }
} gpu;

/* Static TLS: LeakSanitizer can misread the bounds of a loaded library's own, and crash. */
[[gnu::tls_model("initial-exec")]] thread_local bool entered;

cudaError_t count_call() {
    shim::require(entered, "a thread picks the device before using it");
    return shim::call_fails() ? cudaErrorLaunchFailure : cudaSuccess;
}

} // namespace

void shim::require(bool condition, const char *rule) {
    if (!condition) {
        fprintf(stderr, "CUDA shim: broken rule: %s\n", rule);
        abort();
    }
}

long shim::setting(const char *name, long fallback) {
    const char *text = getenv(name);
    return text ? strtol(text, nullptr, 10) : fallback;
}

bool shim::call_fails() {
    return ++gpu.calls == setting("SHIM_FAIL_CALL", 0);
}

shim::device_access::device_access() {
    gpu.lock.lock();
    gpu.protect(PROT_READ | PROT_WRITE);
}

shim::device_access::~device_access() {
    gpu.protect(PROT_NONE);
    gpu.lock.unlock();
}

bool shim::is_device_memory(const void *start, size_t bytes) {
    auto after = gpu.live.upper_bound((const char *)start);
    if (after == gpu.live.begin())
        return false;
    auto [first, size] = *--after;
    return (uintptr_t)start + bytes <= (uintptr_t)first + size;
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorMemoryAllocation ? "out of memory" : "the shim failed on request";
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return shim::setting("SHIM_NO_DRIVER", 0) ? cudaErrorInsufficientDriver : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    entered = device == 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    *value = attribute == cudaDevAttrMaxGridDimX ? (int)shim::setting("SHIM_MAX_BLOCKS", INT32_MAX)
             : attribute == cudaDevAttrComputeCapabilityMajor ? 9
             : attribute == cudaDevAttrMultiProcessorCount    ? 1
                                                              : 0;
    return count_call();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    if (cudaError_t error = count_call())
        return error;
    *stream = new CUstream_st;
    gpu.streams++;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    gpu.streams--;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
    return count_call();
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    if (cudaError_t error = count_call())
        return error;
    shim::device_access access;
    size_t taken = (bytes + 2 * GAP - 1) / GAP * GAP;
    if (++gpu.allocations >= shim::setting("SHIM_FAIL_ALLOCATION", INT32_MAX) ||
        gpu.live_bytes + bytes > (size_t)shim::setting("SHIM_MEMORY", 1L << 32) ||
        gpu.used + taken > ADDRESS_SPACE)
        return cudaErrorMemoryAllocation;
    char *start = gpu.start + gpu.used;
    gpu.used += taken;
    gpu.protect(PROT_READ | PROT_WRITE);
    /* NaN in every floating-point type. */
    memset(start, 0xFF, taken);
    ASAN_POISON_MEMORY_REGION(start + bytes, taken - bytes);
    gpu.live[start] = bytes;
    gpu.live_bytes += bytes;
    *memory = start;
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory) {
    shim::device_access access;
    auto found = gpu.live.find((char *)memory);
    shim::require(found != gpu.live.end(), "only an allocation is freed");
    ASAN_POISON_MEMORY_REGION(memory, found->second);
    gpu.live_bytes -= found->second;
    gpu.live.erase(found);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
    shim::device_access access;
    bool up = kind == cudaMemcpyHostToDevice;
    shim::require(shim::is_device_memory(up ? to : from, bytes) &&
                      !shim::is_device_memory(up ? from : to, 1),
                  "a copy goes the way that it says");
    (up ? gpu.uploads : gpu.downloads)++;
    memcpy(to, from, bytes);
    return count_call();
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t) {
    shim::device_access access;
    shim::require(shim::is_device_memory(to, bytes), "cudaMemsetAsync fills device memory");
    memset(to, value, bytes);
    return count_call();
}
