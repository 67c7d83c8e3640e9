/* A session's GPU, and each run context's share of it. */
#ifndef TARN_BACKENDS_CUDA_DEVICE_H
#define TARN_BACKENDS_CUDA_DEVICE_H

#include "backends/backend.h"
#include "backends/cuda/module.h"

/* What cudaMalloc gives, and what cuDNN and cuBLAS work best with. */
enum { DEVICE_ALIGNMENT = 256 };

typedef struct cuda_device {
    const cuda_module *module;
    int capability; /* such as 90 */
    bool tf32;
    bool no_winograd;
} cuda_device;

/* Loads the module and checks the GPU. The error says why there is none to use. */
TARN_MUST_USE tarn_status *cuda_device_open(cuda_device *device);

/* One stream and one arena. Set `device` and zero the rest to start. */
typedef struct cuda_lane {
    const cuda_device *device;
    cuda_queue *queue;
    char *arena;
    size_t arena_bytes;
    bool exhausted; /* a call has failed for lack of device memory */
} cuda_lane;

TARN_MUST_USE tarn_status *lane_status(cuda_lane *lane, cuda_result result);

/* Calls a function of the module that takes the queue and more. */
#define ON_LANE(lane, function, ...)                                                               \
    lane_status(lane, (lane)->device->module->function((lane)->queue, __VA_ARGS__))

/* Comes before a thread plans or runs anything on the lane. */
TARN_MUST_USE tarn_status *lane_enter(cuda_lane *lane);

/* Waits for all that has been launched, and reports its errors. */
TARN_MUST_USE tarn_status *lane_finish(cuda_lane *lane);

/* The lane may be entered again afterwards. */
void lane_close(cuda_lane *lane);

TARN_MUST_USE tarn_status *lane_reserve_arena(cuda_lane *lane, size_t bytes);

/* Device memory that is freed with `owner`. */
TARN_MUST_USE tarn_status *lane_buffer(cuda_lane *lane, region *owner, size_t bytes, void **buffer);

/* Points a constant at its copy on the device. A weight is uploaded once for all plans. */
TARN_MUST_USE tarn_status *lane_upload_constant(cuda_lane *lane, weight_cache *cache,
                                                region *plan_memory, tensor *t);

/* The others are not sent to the device. */
static inline bool cuda_reads_input(const op_def *op, int index) {
    return !input_in(index, op->value_inputs | op->shape_only_inputs);
}

/* The types that the kernel for this operator's engine takes; 0 if there is none. */
type_set cuda_kernel_types(const op_def *op);

/* Prepares `s`, whose call is set, for the lane; or TARN_UNSUPPORTED with the reason. Every tensor
 * is plain, and during `run` the outputs and the inputs that it reads are in device memory. */
TARN_MUST_USE tarn_status *cuda_prepare(cuda_lane *lane, region *memory, step *s);

#endif
