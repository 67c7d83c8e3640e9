#include "server/core/tensors/binary.h"

#include <string.h>

static size_t text_size(const tarn_string *strings, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strings[i].size;
    return size;
}

static size_t size_of(tarn_dtype type, const void *elements, size_t count) {
    return count * tarn_dtype_size(type) +
           (type == TARN_STRING && elements ? text_size(elements, count) : 0);
}

size_t memory_size(const tarn_value *tensor) {
    return size_of(tarn_value_dtype(tensor), tarn_tensor_data(tensor), tarn_tensor_count(tensor));
}

bool tensor_make(const tensor_form *form, const void *elements, problem *why) {
    return account_take(form->account, size_of(form->type->type, elements, form->count), why) &&
           succeeded(tarn_tensor_create(form->type->type, form->inner.dims,
                                        (size_t)form->inner.rank, elements, form->tensor),
                     why);
}

static bool split_strings(size_t count, const char *bytes, size_t size, buffer *elements,
                          problem *why) {
    for (size_t i = 0; i < count; i++) {
        uint32_t length = 0;
        if (size >= sizeof length)
            memcpy(&length, bytes, sizeof length);
        if (size < sizeof length + (size_t)length)
            return invalid(why, "the binary data ends within string %zu", i);
        tarn_string string = {bytes + sizeof length, length};
        buffer_add(elements, &string, sizeof string);
        bytes += sizeof length + length;
        size -= sizeof length + length;
    }
    return buffer_is_sound(elements, "the tensor", why) &&
           (size == 0 || invalid(why, "%zu bytes follow the last string", size));
}

bool tensor_from_bytes(const tensor_form *form, const char *bytes, size_t size, problem *why) {
    if (form->type->type == TARN_STRING) {
        buffer elements = {.account = form->account};
        bool ok = split_strings(form->count, bytes, size, &elements, why) &&
                  tensor_make(form, elements.data, why);
        buffer_clear(&elements);
        return ok;
    }
    size_t needed = form->count * tarn_dtype_size(form->type->type);
    if (size != needed)
        return invalid(why, "the binary data has %zu bytes where the shape needs %zu", size,
                       needed);
    for (size_t i = 0; form->type->type == TARN_BOOL && i < size; i++)
        if ((unsigned char)bytes[i] > 1)
            return invalid(why, "a BOOL must be 0 or 1");
    return tensor_make(form, bytes, why);
}

size_t binary_size(const tarn_value *tensor) {
    if (tarn_value_dtype(tensor) != TARN_STRING)
        return memory_size(tensor);
    return tarn_tensor_count(tensor) * sizeof(uint32_t) +
           text_size(tarn_tensor_data(tensor), tarn_tensor_count(tensor));
}

void binary_write(const tarn_value *tensor, buffer *out) {
    if (tarn_value_dtype(tensor) != TARN_STRING) {
        buffer_add(out, tarn_tensor_data(tensor), memory_size(tensor));
        return;
    }
    const tarn_string *strings = tarn_tensor_data(tensor);
    for (size_t i = 0; i < tarn_tensor_count(tensor); i++) {
        uint32_t length = (uint32_t)strings[i].size;
        if (length != strings[i].size)
            problem_set(&out->failure, FAULT_TOO_LARGE, "a string has 4 GiB or more");
        buffer_add(out, &length, sizeof length);
        buffer_add(out, strings[i].data, length);
    }
}
