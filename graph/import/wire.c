#include "graph/import/wire.h"

#include <protobuf-c/protobuf-c.h>
#include <string.h>

/* A tag, and then a value or a length. */
enum { LONGEST_HEAD = 20 };

static bool in_window(const wire *w, size_t at, size_t size) {
    return at >= w->window_start && at + size <= w->window_start + w->window_size;
}

tarn_status *wire_copy(const wire *w, size_t at, size_t size, void *to) {
    if (!in_window(w, at, size))
        return file_read(w->file, at, size, to);
    memcpy(to, w->window + (at - w->window_start), size);
    return NULL;
}

static tarn_status *look(wire *w, size_t at, size_t size, const uint8_t **bytes) {
    if (w->file->bytes) {
        *bytes = w->file->bytes + at;
        return NULL;
    }
    if (!in_window(w, at, size)) {
        size_t left = w->file->size - at;
        w->window_start = at;
        w->window_size = left < sizeof w->window ? left : sizeof w->window;
        TRY(file_read(w->file, at, w->window_size, w->window));
    }
    *bytes = w->window + (at - w->window_start);
    return NULL;
}

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

tarn_status *wire_read_field(wire *w, size_t at, size_t end, wire_field *f) {
    size_t head_size = end - at < LONGEST_HEAD ? end - at : LONGEST_HEAD;
    const uint8_t *head;
    TRY(look(w, at, head_size, &head));
    const uint8_t *next = head, *head_end = head + head_size;
    uint64_t tag, size = 0;
    bool whole = read_varint(&next, head_end, &tag), known = tag >> 3 && tag <= UINT32_MAX;
    *f = (wire_field){.start = at, .number = (unsigned)(tag >> 3)};
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        whole = whole && read_varint(&next, head_end, &f->value);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        f->delimited = true;
        whole = whole && read_varint(&next, head_end, &size);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    default:
        known = false;
    }
    f->payload = at + (size_t)(next - head);
    REQUIRE(known, "not an ONNX file, or damaged: no protobuf field starts at byte %zu", at);
    REQUIRE(whole && size <= end - f->payload,
            "cut short, or not an ONNX file: the field at byte %zu is truncated", at);
    f->end = f->payload + size;
    return NULL;
}
