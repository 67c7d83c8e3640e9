/* Streams, events and graphs. */
#include <mutex>
#include <utility>

#include "shim.h"

struct CUgraph_st {
    std::vector<shim::work> items;
};

struct CUstream_st {
    std::vector<shim::work> waiting;
    bool capturing;
    CUgraph_st captured;
};

struct CUevent_st {
    cudaStream_t stream;
};

CUstream_st shim_default_streams;

/* Any thread may use the default streams. */
static std::recursive_mutex streams_lock;

static void drain(cudaStream_t stream) {
    std::lock_guard guard(streams_lock);
    shim::require(!stream->capturing, "nothing waits for a stream during its capture");
    if (stream->waiting.empty())
        return;
    shim::device_access access;
    for (const shim::work &item : std::exchange(stream->waiting, {}))
        item();
}

cudaError_t shim::enqueue(cudaStream_t stream, work item) {
    require(stream, "work goes to a stream that is named");
    if (cudaError_t error = count_call())
        return error;
    if (stream->capturing && setting("SHIM_SPOIL_CAPTURES", 0))
        return cudaErrorStreamCaptureInvalidated;
    std::lock_guard guard(streams_lock);
    (stream->capturing ? stream->captured.items : stream->waiting).push_back(std::move(item));
    return cudaSuccess;
}

template <class Object> static cudaError_t create(Object **object, Object value = {}) {
    return shim::create(object, std::move(value)) ? cudaSuccess : cudaErrorLaunchOutOfResources;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    return create(stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    shim::require(stream->waiting.empty(), "no work is left on a stream that is destroyed");
    shim::destroy(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    drain(stream);
    return shim::count_call();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    return create(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    shim::destroy(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    event->stream = stream;
    return shim::count_call();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) {
    return cudaStreamSynchronize(event->stream);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
    cudaError_t error = shim::count_call();
    stream->capturing = !error;
    return error;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    shim::require(std::exchange(stream->capturing, false), "only a capture is ended");
    CUgraph_st captured = std::exchange(stream->captured, {});
    return shim::setting("SHIM_SPOIL_CAPTURES", 0) ? cudaErrorStreamCaptureInvalidated
                                                   : create(graph, captured);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                          unsigned long long) {
    return create(runnable, *graph);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
    shim::count(shim::replays);
    return shim::enqueue(stream, [runnable] {
        for (const shim::work &item : runnable->items)
            item();
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    shim::destroy(graph);
    return cudaSuccess;
}

/* For tests: a caller's work on the default stream, which has yet to run. */
extern "C" [[gnu::visibility("default")]] int shim_fill_later(void *to, int value, size_t bytes) {
    return cudaMemsetAsync(to, value, bytes, cudaStreamLegacy);
}
