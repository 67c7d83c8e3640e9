/* The decoders of the image module, and what they share. None prints or aborts. Alpha is dropped,
 * and colour profiles and gamma are ignored. */
#ifndef TARN_BACKENDS_CPU_CODECS_CODECS_H
#define TARN_BACKENDS_CPU_CODECS_CODECS_H

#include "backends/cpu/support/image_module.h"

#include <string.h>

image_decoder decode_bmp, decode_jpeg, decode_jp2, decode_j2k, decode_png, decode_pnm, decode_tiff,
    decode_webp;

/* A place in the file, which may be past its end. */
typedef struct reader {
    const image_file *file;
    uint64_t at;
} reader;

static inline size_t reader_left(const reader *r) {
    return r->at < r->file->size ? r->file->size - r->at : 0;
}

/* Returns how many bytes there were. */
static inline size_t reader_copy(reader *r, void *to, size_t size) {
    size = size < reader_left(r) ? size : reader_left(r);
    if (size)
        memcpy(to, r->file->data + r->at, size);
    r->at += size;
    return size;
}

/* -1 at the end. */
static inline int reader_byte(reader *r) {
    return reader_left(r) ? r->file->data[r->at++] : -1;
}

/* The nearest byte to a sample that runs from 0 to `most`. */
static inline uint8_t sample_to_byte(uint64_t sample, uint64_t most) {
    return most ? (uint8_t)((sample * 255 + most / 2) / most) : 0;
}

#endif
