#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/npy.h"
#include "cli/support/report.h"
#include "cli/support/text.h"

static bool count_items(const npy_header *header, size_t available, size_t *count) {
    size_t bytes = header->item_size;
    for (size_t i = 0; i < header->shape.rank; i++)
        if (__builtin_mul_overflow(bytes, header->shape.dims[i], &bytes))
            return fail("the array's size overflows");
    if (available != bytes)
        return fail("%s: the header promises %zu bytes of data, and %zu follow",
                    available < bytes ? "the file is cut short" : "the file is too long", bytes,
                    available);
    *count = bytes / header->item_size;
    return true;
}

static void copy_from_fortran(const npy_header *header, const char *source, char *target,
                              size_t count) {
    const shape *s = &header->shape;
    size_t strides[MAX_DIMS], index[MAX_DIMS] = {0}, offset = 0;
    for (size_t axis = 0; axis < s->rank; axis++)
        strides[axis] = axis ? strides[axis - 1] * (size_t)s->dims[axis - 1] : header->item_size;
    for (size_t i = 0; i < count; i++) {
        target = mempcpy(target, source + offset, header->item_size);
        for (size_t axis = s->rank; axis-- > 0;) {
            offset += strides[axis];
            if (++index[axis] < (size_t)s->dims[axis])
                break;
            offset -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

static void swap_bytes(char *data, size_t size, size_t word) {
    for (char *at = data; at < data + size; at += word) {
        for (size_t low = 0, high = word - 1; low < high; low++, high--) {
            char byte = at[low];
            at[low] = at[high];
            at[high] = byte;
        }
    }
}

/* Copies the items into row-major order and this machine's byte order. */
static void copy_items(const npy_header *header, const char *source, char *target, size_t count) {
    size_t size = count * header->item_size;
    if (count == 0)
        return;
    if (header->fortran_order)
        copy_from_fortran(header, source, target, count);
    else
        memcpy(target, source, size);
    if (header->swapped && header->kind == 'U')
        swap_bytes(target, size, 4);
    else if (header->swapped && header->kind != 'S')
        swap_bytes(target, size, header->item_size / (header->kind == 'c' ? 2 : 1));
    for (size_t i = 0; header->kind == 'b' && i < count; i++)
        target[i] = target[i] != 0;
}

/* Turns a fixed-width item into a string in place: UTF-8 is never longer than UTF-32. */
static bool decode_string(const npy_header *header, char *item, tarn_string *string) {
    size_t size = header->kind == 'U' ? 0 : header->item_size;
    for (size_t at = 0; header->kind == 'U' && at < header->item_size; at += 4) {
        uint32_t code;
        memcpy(&code, item + at, 4);
        size_t length = utf8_encode(code, item + size);
        if (length == 0)
            return fail("a string holds 0x%" PRIX32 ", which is not a Unicode character", code);
        size += length;
    }
    while (size > 0 && item[size - 1] == '\0')
        size--;
    *string = (tarn_string){item, size};
    return true;
}

static bool decode_strings(const npy_header *header, const char *data, size_t count,
                           tarn_value **tensor) {
    char *items = allocate(count, header->item_size);
    tarn_string *strings = allocate(count, sizeof *strings);
    copy_items(header, data, items, count);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = decode_string(header, items + i * header->item_size, &strings[i]);
    ok = ok && check(tarn_tensor_create(TARN_STRING, header->shape.dims, header->shape.rank,
                                        strings, tensor));
    free(strings);
    free(items);
    return ok;
}

bool npy_decode(file_bytes file, tarn_value **tensor) {
    npy_header header;
    size_t start, count;
    if (!npy_parse_header(file, &header, &start) ||
        !count_items(&header, file.size - start, &count))
        return false;
    if (header.type == TARN_STRING)
        return decode_strings(&header, file.data + start, count, tensor);
    if (!check(tarn_tensor_create(header.type, header.shape.dims, header.shape.rank, NULL, tensor)))
        return false;
    copy_items(&header, file.data + start, tarn_tensor_data(*tensor), count);
    return true;
}
