/* All that the runtime knows of a GPU: its memory, transfers, a queue, kernels and recordings.
 *
 * Work on a lane runs in order, and has only been queued when a call returns. Nothing that it uses
 * may be freed until `finish`, even after an error. */
#ifndef TARN_BACKENDS_DEVICE_H
#define TARN_BACKENDS_DEVICE_H

#include "backends/backend.h"

/* The arena gives the first. Kernels rely only on the second, which a caller's tensor may have. */
enum { DEVICE_ALIGNMENT = 256, LEAST_DEVICE_ALIGNMENT = 16 };

typedef enum transfer_direction { TO_DEVICE, TO_HOST } transfer_direction;

/* A run context's queue and arena, for one thread at a time. Set `driver` and zero the rest. */
typedef struct device_lane {
    const struct device_driver *driver;
    struct device_queue *queue; /* the driver's own */
    char *arena;
    size_t arena_bytes;
    bool exhausted; /* a call has failed for lack of the device's memory */
} device_lane;

typedef struct device_driver {
    const char *name;  /* as in a plan: "cuda" */
    const char *title; /* as in a sentence */

    /* Finds the device, or says why there is none to use. It comes first, and may come again. */
    tarn_status *(*open)(void);
    /* An error once the device is lost, which it stays until the process ends. */
    tarn_status *(*health)(void);

    /* With a NULL lane, the memory is ready for the caller's own work on return. */
    tarn_status *(*allocate)(device_lane *lane, size_t bytes, void **memory);
    void (*release)(void *memory);
    /* An error unless kernels can use this address. */
    tarn_status *(*check_address)(const void *memory);
    /* From or to either memory, after the caller's own work. It has finished on return. */
    tarn_status *(*copy)(void *to, const void *from, size_t bytes);

    /* Comes before a thread plans or runs anything on the lane. The first opens the queue. */
    tarn_status *(*enter)(device_lane *lane);
    void (*close_queue)(struct device_queue *queue);
    /* Makes the lane wait for the work that the caller has already given the device. */
    tarn_status *(*follow_caller)(device_lane *lane);
    /* An upload has read the host's memory on return. A download has written it after `finish`. */
    tarn_status *(*transfer)(device_lane *lane, void *to, const void *from, size_t bytes,
                             transfer_direction direction);
    /* Waits for the lane. If a kernel met a bad value, `*culprit` becomes its step. */
    tarn_status *(*finish)(device_lane *lane, const step **culprit);

    /* The types that the kernel for this operator's engine takes; 0 if there is none. */
    type_set (*kernel_types)(const op_def *op);
    /* As a kernel's, with KERNEL_PICKS_LAYOUTS, for a step that has its call and its lane. A
     * refusal gives its reason. In `run`, the inputs that it reads are in the device's memory. */
    tarn_status *(*prepare)(const prepare_context *context, step *s);
    /* Makes `s` copy its input to its output, each in its own layout. */
    tarn_status *(*prepare_copy)(region *memory, step *s);

    /* Between the first two, steps are noted and not run. If something outside the lane spoilt the
     * recording, the second gives TARN_UNSUPPORTED, and the steps' own errors mean nothing. */
    tarn_status *(*start_recording)(device_lane *lane);
    tarn_status *(*end_recording)(device_lane *lane, void **recording);
    tarn_status *(*replay)(device_lane *lane, void *recording);
    void (*free_recording)(void *recording);
} device_driver;

/* The driver of this build's kind of GPU. */
extern const device_driver gpu_driver;

/* The others are not sent to the device. */
static inline bool device_reads_input(const op_def *op, int index) {
    return !input_in(index, op->value_inputs | op->shape_only_inputs);
}

/* The lane may be entered again afterwards. */
void lane_close(device_lane *lane);

TARN_MUST_USE tarn_status *lane_reserve_arena(device_lane *lane, size_t bytes);

/* Memory on the device that is freed with `owner`. */
TARN_MUST_USE tarn_status *lane_buffer(device_lane *lane, region *owner, size_t bytes,
                                       void **buffer);

/* The same, holding a copy of the host's `data` that any lane may read on return. */
TARN_MUST_USE tarn_status *lane_upload(device_lane *lane, region *owner, const void *data,
                                       size_t bytes, void **buffer);

#endif
