/* Paths, and the small files that lie beside a model. No message here holds a path. */
#ifndef TARN_SERVER_SUPPORT_FILES_H
#define TARN_SERVER_SUPPORT_FILES_H

#include <limits.h>

#include "server/support/buffer.h"

/* False if the result is too long. */
bool join_path(char path[PATH_MAX], const char *folder, const char *name);

bool is_folder(const char *path);

/* Reads a regular file, up to the buffer's limit. A NUL follows, which `size` does not count. */
bool read_small_file(const char *path, buffer *contents, problem *why);

/* Where the text starts, after any byte order mark. NULL, with the reason, if it is not text. */
const char *text_start(const char *bytes, size_t size, problem *why);

#endif
