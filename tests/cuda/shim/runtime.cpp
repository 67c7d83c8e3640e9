/* The device, failures on request, and the report. */
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

#include "shim.h"

namespace {

struct tally {
    std::atomic<long> calls{0}, counts[shim::COUNTERS] = {};

    ~tally() {
        const char *path = getenv("SHIM_REPORT");
        FILE *file = path ? fopen(path, "w") : nullptr;
        if (!file)
            return;
        const char *names[] = {"leaks",    "allocations", "uploads",  "downloads",
                               "launches", "replays",     "products", "matrices"};
        fprintf(file, R"({"calls": %ld)", calls.load());
        for (int i = 0; i < shim::COUNTERS; i++)
            fprintf(file, R"(, "%s": %ld)", names[i], counts[i].load());
        fputs("}", file);
        fclose(file);
    }
} done;

std::atomic<bool> lost;

/* Static TLS: LeakSanitizer can misread the bounds of a loaded library's own, and crash. */
[[gnu::tls_model("initial-exec")]] thread_local bool entered;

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

void shim::count(counter which, long change) {
    done.counts[which] += change;
}

cudaError_t shim::count_call() {
    require(entered, "a thread picks the device before using it");
    long number = ++done.calls;
    const char *sign = getenv("SHIM_LOSE_IF_EXISTS");
    if (number == setting("SHIM_LOSE_AT_CALL", 0) || (sign && !access(sign, F_OK)))
        lost = true;
    return lost                                     ? cudaErrorIllegalAddress
           : number == setting("SHIM_FAIL_CALL", 0) ? cudaErrorLaunchOutOfResources
                                                    : cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t) {
    return lost ? cudaErrorIllegalAddress : cudaSuccess;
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
    return shim::count_call();
}
