#include "tensor_in.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"

static bool create(const tensor_form *form, const void *data, tarn_value **tensor, problem *why) {
    return succeeded(tarn_tensor_create(form->type->type, form->dims, form->rank, data, tensor),
                     why);
}

static bool is_decimal(const char *text) {
    text += *text == '-';
    return *text && !text[strspn(text, "0123456789")];
}

static bool read_real(const json_t *item, double *real) {
    const char *text = json_plain_string(item);
    if (!text) {
        *real = json_number_value(item);
        return json_is_number(item);
    }
    *real = strtod(text, NULL);
    return is_decimal(text) || strcmp(text, "NaN") == 0 ||
           strcmp(text + (*text == '-'), "Infinity") == 0;
}

static bool read_integer(const json_t *item, const datatype *type, wide_number *number) {
    const char *text = json_plain_string(item);
    bool negative = text && *text == '-';
    errno = 0;
    if (json_is_integer(item)) {
        number->integer = json_integer_value(item);
        negative = number->integer < 0;
    } else if (type->type == TARN_BOOL && json_is_boolean(item)) {
        number->natural = json_is_true(item);
    } else if (!text || !is_decimal(text)) {
        return false;
    } else if (negative) {
        number->integer = strtoll(text, NULL, 10);
    } else {
        number->natural = strtoull(text, NULL, 10);
    }
    return errno == 0 && (negative ? number->integer >= type->min : number->natural <= type->max);
}

/* Adds a tarn_string or a wide_number to `elements`. */
static bool read_element(const json_t *item, const datatype *type, buffer *elements) {
    if (type->type == TARN_STRING) {
        tarn_string string = {json_string_value(item), json_string_length(item)};
        buffer_add(elements, &string, sizeof string);
        return json_is_string(item);
    }
    wide_number number = {0};
    bool ok = type->wide == TARN_FLOAT64 ? read_real(item, &number.real)
                                         : read_integer(item, type, &number);
    buffer_add(elements, &number, sizeof number);
    return ok;
}

static bool read_level(const json_t *array, const datatype *type, const int64_t *dims, size_t rank,
                       buffer *elements, problem *why) {
    if (!json_is_array(array))
        return invalid(why, "\"data\" must be an array, flat or nested as the shape says");
    if (json_array_size(array) != (size_t)dims[0])
        return invalid(why, "\"data\" has %zu items where the shape needs %zu",
                       json_array_size(array), (size_t)dims[0]);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (rank > 1 && !read_level(item, type, dims + 1, rank - 1, elements, why))
            return false;
        if (rank == 1 && !read_element(item, type, elements))
            return invalid(why, "\"data\" holds an item that is not a valid %s", type->name);
    }
    return true;
}

static bool from_elements(const tensor_form *form, const buffer *elements, tarn_value **tensor,
                          problem *why) {
    if (elements->failed)
        return no_memory(why);
    if (form->type->type == TARN_STRING || form->count == 0)
        return create(form, elements->data, tensor, why);
    return create(form, NULL, tensor, why) &&
           succeeded(tarn_convert(form->type->wide, elements->data, form->type->type,
                                  tarn_tensor_data(*tensor), form->count),
                     why);
}

bool tensor_from_json(const tensor_form *form, const json_t *data, tarn_value **tensor,
                      problem *why) {
    bool nested = form->rank > 1 && json_is_array(json_array_get(data, 0));
    int64_t count = (int64_t)form->count;
    buffer elements = {0};
    bool ok = read_level(data, form->type, nested ? form->dims : &count, nested ? form->rank : 1,
                         &elements, why) &&
              from_elements(form, &elements, tensor, why);
    free(elements.data);
    return ok;
}

/* Each string is a 4-byte length and that many bytes. */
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
    return size == 0 || invalid(why, "%zu bytes follow the last string", size);
}

bool tensor_from_bytes(const tensor_form *form, const char *bytes, size_t size, tarn_value **tensor,
                       problem *why) {
    if (form->type->type == TARN_STRING) {
        buffer elements = {0};
        bool ok = split_strings(form->count, bytes, size, &elements, why) &&
                  from_elements(form, &elements, tensor, why);
        free(elements.data);
        return ok;
    }
    size_t needed = form->count * tarn_dtype_size(form->type->type);
    if (size != needed)
        return invalid(why, "binary_data_size is %zu where the shape needs %zu", size, needed);
    for (size_t i = 0; form->type->type == TARN_BOOL && i < size; i++)
        if ((unsigned char)bytes[i] > 1)
            return invalid(why, "a BOOL must be 0 or 1");
    return create(form, bytes, tensor, why);
}
