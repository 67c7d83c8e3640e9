/* Class names: UTF-8 text, one a line. */
#ifndef TARN_CLI_FORMATS_LABELS_H
#define TARN_CLI_FORMATS_LABELS_H

#include "cli/support/files.h"

typedef struct labels {
    file_bytes file;
    const char **names;
    size_t count;
} labels;

/* labels_free() is safe after a failure. */
bool labels_read(const char *path, labels *l);
void labels_free(labels *l);

#endif
