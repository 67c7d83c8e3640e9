#ifndef TARN_TESTS_UNIT_WHOLE_FILE_H
#define TARN_TESTS_UNIT_WHOLE_FILE_H

#include "base/file.h"

/* Sets `f->bytes` to a copy in `r`, which the test may change. */
static inline tarn_status *read_whole_file(region *r, const char *path, file *f) {
    void *bytes = NULL;
    tarn_status *status = file_open(path, f);
    if (!status)
        status = region_buffer(r, f->size, &bytes);
    if (!status)
        status = file_read(f, 0, f->size, bytes);
    file_close(f);
    f->bytes = bytes;
    return status;
}

#endif
