/* Where a session runs. */
#ifndef TARN_RUNTIME_DEVICE_H
#define TARN_RUNTIME_DEVICE_H

#include "backends/device.h"

typedef struct device_choice {
    const device_driver *gpu; /* NULL unless it was asked for and is usable */
    bool may_leave;           /* for the CPU, if the GPU runs out of memory */
    bool no_fallback;
    /* Why a session that asked for the GPU is not on it, or is no longer; else NULL. */
    const char *_Atomic off_gpu;
    atomic_bool warned_of_fallback;
    warner warner;
} device_choice;

/* Fills a zeroed choice. */
TARN_MUST_USE tarn_status *choose_device(device_choice *d, const tarn_session_options *options,
                                         region *memory);

static inline bool device_is_gpu(const device_choice *d) {
    return d->gpu && !d->off_gpu;
}

/* For a node of a session on the GPU that is to run on the CPU: an error with no_fallback, and
 * otherwise a warning, the first time. */
TARN_MUST_USE tarn_status *device_fall_back(device_choice *d, const node *n, const char *reason);

/* Moves the session to the CPU, as the GPU is out of memory. Frees `cause`. */
void device_leave_gpu(device_choice *d, tarn_status *cause);

/* Why a node with OP_DYNAMIC is on the CPU; "" unless the GPU was asked for. */
const char *device_dynamic_reason(const device_choice *d);

#endif
