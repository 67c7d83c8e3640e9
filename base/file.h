/* Bytes to read, from a regular file or from memory. Errors name the cause but not the path. */
#ifndef TARN_BASE_FILE_H
#define TARN_BASE_FILE_H

#include "base/memory.h"

#include <time.h>

typedef struct file {
    const uint8_t *bytes; /* if it is in memory, or mapped */
    size_t size;
    bool mapped;
    bool is_open;
    int descriptor;
    struct timespec modified;
} file;

static inline file file_in_memory(const void *bytes, size_t size) {
    return (file){size ? bytes : "", size};
}

/* Call file_close afterwards, whether this succeeds or not. */
TARN_MUST_USE tarn_status *file_open(const char *path, file *f);
void file_close(file *f);

/* Sets `bytes` of an open file. They last as long as the region, even if the file is closed. */
TARN_MUST_USE tarn_status *file_map(region *r, file *f);

/* The range must lie within `f->size`. */
TARN_MUST_USE tarn_status *file_read(const file *f, size_t offset, size_t size, void *to);

/* An error if an open file has been written to since `earlier` was opened on it. */
TARN_MUST_USE tarn_status *file_check_unchanged(const file *f, const file *earlier);

/* Gives back the pages under these mapped bytes. They stay readable. */
void file_release_pages(const void *bytes, size_t size);

/* An error that describes errno. */
NEW_STATUS tarn_status *fail_errno(void);

#endif
