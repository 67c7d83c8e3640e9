#include "cli/formats/npy.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { CHUNK = 4096 };

tarn_dtype npy_stored_type(tarn_dtype type) {
    if (npy_kind(type))
        return type;
    if (is_floating(type))
        return TARN_FLOAT32;
    return type == TARN_INT4 || type == TARN_INT2 ? TARN_INT8 : TARN_UINT8;
}

/* Text is stored as Unicode, unless some string is not UTF-8: then all are stored as bytes. */
static void choose_string_format(const tarn_string *strings, size_t count, npy_header *header) {
    size_t most_bytes = 1, most_characters = 1;
    bool text = true;
    for (const tarn_string *s = strings; s < strings + count; s++) {
        size_t characters = 0;
        for (size_t at = 0; text && at < s->size; characters++) {
            uint32_t code;
            size_t length = utf8_decode(s->data + at, s->size - at, &code);
            text = length > 0;
            at += length;
        }
        most_bytes = s->size > most_bytes ? s->size : most_bytes;
        most_characters = characters > most_characters ? characters : most_characters;
    }
    header->kind = text ? 'U' : 'S';
    header->item_size = text ? 4 * most_characters : most_bytes;
}

static void write_string(FILE *stream, const npy_header *header, tarn_string s) {
    size_t at = 0;
    if (header->kind == 'S') {
        for (; at < header->item_size; at++)
            fputc(at < s.size ? s.data[at] : 0, stream);
        return;
    }
    for (size_t i = 0; i < header->item_size / 4; i++) {
        uint32_t code = 0;
        if (at < s.size)
            at += utf8_decode(s.data + at, s.size - at, &code);
        fwrite(&code, 4, 1, stream);
    }
}

static bool write_items(FILE *stream, const npy_header *header, const tarn_value *tensor) {
    tarn_dtype type = tarn_value_dtype(tensor);
    size_t count = tarn_tensor_count(tensor);
    const void *data = tarn_tensor_data(tensor);
    if (type == TARN_STRING) {
        for (size_t i = 0; i < count && !ferror(stream); i++)
            write_string(stream, header, ((const tarn_string *)data)[i]);
    } else if (type != header->type) {
        float widened[CHUNK];
        for (size_t first = 0; first < count && !ferror(stream); first += CHUNK) {
            size_t size = count - first < CHUNK ? count - first : CHUNK;
            const char *source = (const char *)data + first * tarn_dtype_size(type);
            if (!check(tarn_convert(type, source, header->type, widened, size)))
                return false;
            fwrite(widened, header->item_size, size, stream);
        }
    } else if (count > 0) {
        fwrite(data, header->item_size, count, stream);
    }
    return true;
}

bool npy_write(const char *path, const tarn_value *tensor) {
    npy_header header = {.type = npy_stored_type(tarn_value_dtype(tensor))};
    header.kind = npy_kind(header.type);
    header.item_size = tarn_dtype_size(header.type);
    header.shape.rank = tarn_tensor_rank(tensor);
    if (header.shape.rank > MAX_DIMS)
        return fail("%s: an .npy file holds at most %d dimensions", path, MAX_DIMS);
    for (size_t i = 0; i < header.shape.rank; i++)
        header.shape.dims[i] = tarn_tensor_dims(tensor)[i];
    if (header.type == TARN_STRING && tarn_tensor_count(tensor) > 0)
        choose_string_format(tarn_tensor_data(tensor), tarn_tensor_count(tensor), &header);

    output_file file;
    if (!output_open(path, &file))
        return false;
    npy_write_header(file.stream, &header);
    if (write_items(file.stream, &header, tensor))
        return output_close(&file);
    output_discard(&file);
    return fail_in("%s", path);
}
