/* Whole files in memory. */
#ifndef TARN_BASE_FILE_H
#define TARN_BASE_FILE_H

#include "base/memory.h"

typedef struct file_view {
    const uint8_t *bytes;
    size_t size;
    bool mapped;
} file_view;

/* Maps a regular file, or reads it if `copy`. The view lasts as long as the region. An error names
 * the cause but not the path. */
TARN_MUST_USE tarn_status *file_open(region *r, const char *path, bool copy, file_view *view);

/* The same, but a file of more than `most` bytes is only measured: `view->bytes` is NULL. */
TARN_MUST_USE tarn_status *file_open_within(region *r, const char *path, bool copy, size_t most,
                                            file_view *view);

/* If these bytes lie in the mapped view, gives their pages back. They stay readable. */
void file_release_pages(const file_view *view, const void *bytes, size_t size);

/* An error that describes errno. */
NEW_STATUS tarn_status *fail_errno(void);

#endif
