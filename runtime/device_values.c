#include "runtime/device_values.h"

tarn_status *open_memory_of(tarn_device device) {
    if (device == TARN_DEVICE_CPU)
        return NULL;
    if (device != TARN_DEVICE_CUDA)
        return fail(TARN_INVALID_ARGUMENT, "a tensor lies on the CPU or a GPU, not on device %d",
                    (int)device);
    return status_prefix(gpu_driver.open(), "cannot use %s", gpu_driver.title);
}

tarn_status *value_new_on_gpu(device_lane *lane, const tensor *like, tarn_value **value) {
    tarn_value *made;
    TRY(value_borrow(&(tensor){.type = like->type, .shape = like->shape}, &made));
    made->borrowed = false;
    made->device = TARN_DEVICE_CUDA;
    tarn_status *status = gpu_driver.allocate(lane, tensor_bytes(like), &made->tensor.data);
    if (status) {
        tarn_value_free(made);
        return status;
    }
    made->release_data = gpu_driver.release;
    *value = made;
    return NULL;
}

static tarn_status *copy_data(const tarn_value *from, const tarn_value *to) {
    size_t bytes = tensor_bytes(&from->tensor);
    if (bytes && (from->device || to->device))
        return gpu_driver.copy(to->tensor.data, from->tensor.data, bytes);
    if (bytes)
        memmove(to->tensor.data, from->tensor.data, bytes);
    return NULL;
}

tarn_status *value_copy_to(tarn_device device, tarn_value **value) {
    const tensor *t = &(*value)->tensor;
    tarn_value *copy;
    TRY(device ? value_new_on_gpu(NULL, t, &copy) : value_new_tensor(t->type, &t->shape, &copy));
    tarn_status *status = copy_data(*value, copy);
    tarn_value_free(status ? copy : *value);
    if (!status)
        *value = copy;
    return status;
}

static tarn_status *check_destination(tarn_device device, tarn_dtype type) {
    if (type == TARN_STRING)
        return fail(TARN_INVALID_ARGUMENT, "strings cannot be on a GPU");
    return open_memory_of(device);
}

/* Hands the caller what was made, or frees it after an error. */
static tarn_status *conclude(tarn_status *status, tarn_value **result) {
    if (status) {
        tarn_value_free(*result);
        *result = NULL;
    }
    return status;
}

tarn_status *tarn_tensor_create_on(tarn_device device, tarn_dtype type, const int64_t *dims,
                                   size_t rank, const void *data, tarn_value **result) {
    if (device == TARN_DEVICE_CPU)
        return tarn_tensor_create(type, dims, rank, data, result);
    TRY(check_destination(device, type));
    TRY(data ? tarn_tensor_wrap(type, dims, rank, (void *)data, result)
             : tarn_tensor_create(type, dims, rank, NULL, result));
    return conclude(value_copy_to(device, result), result);
}

tarn_status *tarn_tensor_wrap_on(tarn_device device, tarn_dtype type, const int64_t *dims,
                                 size_t rank, void *data, tarn_value **result) {
    if (device == TARN_DEVICE_CPU)
        return tarn_tensor_wrap(type, dims, rank, data, result);
    TRY(check_destination(device, type));
    TRY(tarn_tensor_wrap(type, dims, rank, data, result));
    (*result)->device = device;
    size_t bytes = tensor_bytes(&(*result)->tensor);
    if (!bytes)
        return NULL;
    TRY(conclude(gpu_driver.check_address(data), result));
    return conclude(gpu_driver.check_address((char *)data + bytes - 1), result);
}

static bool is_dense_numbers(const tarn_value *v) {
    return v && v->kind == TARN_TENSOR && v->tensor.type != TARN_STRING && !v->tensor.capacity;
}

tarn_status *tarn_tensor_copy(const tarn_value *from, tarn_value *to) {
    if (!is_dense_numbers(from) || !is_dense_numbers(to))
        return fail(TARN_INVALID_ARGUMENT, "a copy needs two tensors of numbers, and no cache");
    const tensor *a = &from->tensor, *b = &to->tensor;
    if (a->type != b->type || !shape_equal(&a->shape, &b->shape))
        return fail(TARN_INVALID_ARGUMENT, "cannot copy %s %s to %s %s", tarn_dtype_name(a->type),
                    shape_format(&a->shape).text, tarn_dtype_name(b->type),
                    shape_format(&b->shape).text);
    return copy_data(from, to);
}
