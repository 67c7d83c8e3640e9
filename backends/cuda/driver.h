/* The loaded module, and the queue behind a lane. */
#ifndef TARN_BACKENDS_CUDA_DRIVER_H
#define TARN_BACKENDS_CUDA_DRIVER_H

#include "backends/cuda/module.h"
#include "backends/device.h"

/* Set once, by the first `open` that succeeds. */
typedef struct cuda_device {
    const cuda_module *module;
    int capability; /* such as 90 */
} cuda_device;

extern cuda_device cuda;

struct device_queue {
    cuda_queue *stream;
    fault *fault;
    bool tf32;
};

/* Also notes a lost device. `lane` may be NULL. */
TARN_MUST_USE tarn_status *cuda_status(device_lane *lane, cuda_result result);

/* Queues a name_job for a step. */
#define LAUNCH(s, name, job)                                                                       \
    cuda_status((s)->lane, cuda.module->launch_##name((s)->lane->queue->stream, job))

/* For a step that has an explain_fault. */
static inline alarm_line alarm_of(const step *s) {
    return (alarm_line){s->lane->queue->fault, s};
}

#endif
