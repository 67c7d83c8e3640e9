/* Tensors in a GPU's memory, and copies between that and the host's. */
#ifndef TARN_RUNTIME_DEVICE_VALUES_H
#define TARN_RUNTIME_DEVICE_VALUES_H

#include "backends/device.h"

/* An error unless tensors can be made there. */
TARN_MUST_USE tarn_status *open_memory_of(tarn_device device);

/* As value_new_tensor, on the GPU. `lane` is the one that will write it, or NULL. */
TARN_MUST_USE tarn_status *value_new_on_gpu(device_lane *lane, const tensor *like,
                                            tarn_value **value);

/* Replaces a reference to a dense tensor of numbers with one to a new copy on `device`. */
TARN_MUST_USE tarn_status *value_copy_to(tarn_device device, tarn_value **value);

/* Takes any value, and NULL. */
static inline TARN_MUST_USE tarn_status *value_bring_to_host(tarn_value **value) {
    return *value && (*value)->device ? value_copy_to(TARN_DEVICE_CPU, value) : NULL;
}

/* Whether a step may use it where it lies. */
static inline bool value_suits_kernels(const tarn_value *value) {
    return !value->device || (uintptr_t)value->tensor.data % LEAST_DEVICE_ALIGNMENT == 0;
}

#endif
