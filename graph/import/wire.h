/* The fields of a protobuf message, read from a file through a small window. */
#ifndef TARN_GRAPH_IMPORT_WIRE_H
#define TARN_GRAPH_IMPORT_WIRE_H

#include "base/file.h"

enum { WIRE_WINDOW_BYTES = 16 << 10 };

typedef struct wire {
    const file *file;
    size_t window_start, window_size;
    uint8_t window[WIRE_WINDOW_BYTES];
} wire;

/* Positions are in the file. */
typedef struct wire_field {
    size_t start; /* of the tag */
    size_t payload;
    size_t end;
    unsigned number;
    bool delimited;
    uint64_t value; /* of a varint */
} wire_field;

/* The field that starts at `at`, in a message that goes on to `end`. */
TARN_MUST_USE tarn_status *wire_read_field(wire *w, size_t at, size_t end, wire_field *f);

TARN_MUST_USE tarn_status *wire_copy(const wire *w, size_t at, size_t size, void *to);

#endif
