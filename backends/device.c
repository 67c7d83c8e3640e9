#include "backends/device.h"

static void drop_arena(device_lane *lane) {
    if (lane->arena)
        lane->driver->release(lane->arena);
    lane->arena = NULL;
    lane->arena_bytes = 0;
}

void lane_close(device_lane *lane) {
    drop_arena(lane);
    if (lane->queue)
        lane->driver->close_queue(lane->queue);
    *lane = (device_lane){lane->driver};
}

tarn_status *lane_reserve_arena(device_lane *lane, size_t bytes) {
    if (bytes <= lane->arena_bytes)
        return NULL;
    drop_arena(lane);
    void *arena;
    TRY(lane->driver->allocate(lane, bytes, &arena));
    lane->arena = arena;
    lane->arena_bytes = bytes;
    return NULL;
}

tarn_status *lane_buffer(device_lane *lane, region *owner, size_t bytes, void **buffer) {
    TRY(lane->driver->allocate(lane, bytes, buffer));
    return region_defer(owner, lane->driver->release, *buffer);
}

tarn_status *lane_upload(device_lane *lane, region *owner, const void *data, size_t bytes,
                         void **buffer) {
    TRY(lane_buffer(lane, owner, bytes, buffer));
    tarn_status *sent = lane->driver->transfer(lane, *buffer, data, bytes, TO_DEVICE);
    return status_first(sent, lane->driver->finish(lane, &(const step *){0}));
}
