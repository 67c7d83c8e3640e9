/* Device memory that the host cannot touch, and pinned memory. */
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "shim.h"

extern "C" {
#include "base/number.h"
}

using shim::require;

namespace {

constexpr size_t ADDRESS_SPACE = size_t{1} << 36, GAP = 256;

using extents = std::map<const char *, size_t>;

bool holds(const extents &all, const void *start, size_t bytes) {
    auto after = all.upper_bound((const char *)start);
    if (after == all.begin())
        return false;
    auto [first, size] = *--after;
    return (uintptr_t)start + bytes <= (uintptr_t)first + size;
}

struct device {
    std::mutex lock;
    char *start = (char *)mmap(nullptr, ADDRESS_SPACE, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t used = 0, live_bytes = 0;
    long allocations = 0;
    extents live, pinned;
    /* As in a pool, an address comes back for the same size. */
    std::multimap<size_t, char *> freed;

    void protect(int protection) const {
        require(mprotect(start, used, protection) == 0, "mprotect works");
    }
} gpu;

} // namespace

shim::device_access::device_access() {
    gpu.lock.lock();
    gpu.protect(PROT_READ | PROT_WRITE);
}

shim::device_access::~device_access() {
    gpu.protect(PROT_NONE);
    gpu.lock.unlock();
}

bool shim::is_device_memory(const void *start, size_t bytes) {
    return holds(gpu.live, start, bytes);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *) {
    *pool = (cudaMemPool_t)&gpu;
    return shim::count_call();
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void *) {
    return shim::count_call();
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool, cudaStream_t) {
    require(pool && bytes, "an allocation has a pool and a size");
    if (cudaError_t error = shim::count_call())
        return error;
    shim::device_access access;
    size_t taken = (bytes + 2 * GAP - 1) / GAP * GAP;
    shim::count(shim::allocations);
    if (++gpu.allocations >= shim::setting("SHIM_FAIL_ALLOCATION", INT32_MAX) ||
        gpu.live_bytes + bytes > (size_t)shim::setting("SHIM_MEMORY", 1L << 32) ||
        gpu.used + taken > ADDRESS_SPACE)
        return cudaErrorMemoryAllocation;
    auto reused = gpu.freed.extract(bytes);
    char *start = reused ? reused.mapped() : gpu.start + gpu.used;
    gpu.used += reused ? 0 : taken;
    gpu.protect(PROT_READ | PROT_WRITE);
    ASAN_UNPOISON_MEMORY_REGION(start, taken);
    /* NaN in every floating-point type. */
    memset(start, 0xFF, taken);
    ASAN_POISON_MEMORY_REGION(start + bytes, taken - bytes);
    gpu.live[start] = bytes;
    gpu.live_bytes += bytes;
    shim::count(shim::objects);
    *memory = start;
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t) {
    std::lock_guard guard(gpu.lock);
    auto found = gpu.live.extract((char *)memory);
    require(!found.empty(), "only an allocation is freed");
    ASAN_POISON_MEMORY_REGION(memory, found.mapped());
    gpu.live_bytes -= found.mapped();
    gpu.freed.emplace(found.mapped(), (char *)memory);
    shim::count(shim::objects, -1);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    if (cudaError_t error = shim::count_call())
        return error;
    std::lock_guard guard(gpu.lock);
    *memory = malloc(bytes);
    gpu.pinned[(char *)*memory] = bytes;
    shim::count(shim::objects);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *memory) {
    std::lock_guard guard(gpu.lock);
    require(gpu.pinned.erase((char *)memory), "only pinned memory is freed as that");
    free(memory);
    shim::count(shim::objects, -1);
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *found, const void *memory) {
    std::lock_guard guard(gpu.lock);
    *found = {holds(gpu.live, memory, 1) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, 0};
    return shim::count_call();
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return shim::enqueue(stream, [=] {
        bool up = holds(gpu.live, to, bytes), down = holds(gpu.live, from, bytes);
        require(kind == cudaMemcpyDefault ? up || down
                                          : up != down && up == (kind == cudaMemcpyHostToDevice),
                "a copy goes the way that it says");
        require(stream == cudaStreamLegacy || holds(gpu.pinned, up ? from : to, bytes),
                "a run's transfers are pinned");
        if (up != down)
            shim::count(up ? shim::uploads : shim::downloads);
        memcpy(to, from, bytes);
    });
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return shim::enqueue(stream, [=] {
        require(holds(gpu.live, to, bytes), "cudaMemsetAsync fills device memory");
        memset(to, value, bytes);
    });
}

static strip library_operand(int type, const void *data, size_t count, size_t alignment) {
    require(holds(gpu.live, data, count * tarn_dtype_size((tarn_dtype)type)),
            "a library's operand is in device memory");
    require((uintptr_t)data % alignment == 0, "a library's operand is as aligned as was promised");
    return {(tarn_dtype)type, const_cast<void *>(data), 0, 1};
}

std::vector<double> shim::fetch(int type, const void *data, size_t count, size_t alignment,
                                bool tf32) {
    std::vector<double> values(count);
    load_reals(library_operand(type, data, count, alignment), values.data(), (int64_t)count);
    for (size_t i = 0; tf32 && i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        bits &= ~uint64_t{0} << (52 - 10);
        memcpy(&values[i], &bits, sizeof bits);
    }
    return values;
}

void shim::deliver(int type, void *data, std::vector<double> &values, size_t alignment) {
    store_reals(library_operand(type, data, values.size(), alignment), values.data(),
                (int64_t)values.size());
}

void shim::spoil_workspace(void *workspace, size_t bytes) {
    memset(library_operand(TARN_UINT8, workspace, bytes, GAP).data, 0xFF, bytes);
}
