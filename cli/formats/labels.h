/* A file of class names. */
#ifndef TARN_CLI_FORMATS_LABELS_H
#define TARN_CLI_FORMATS_LABELS_H

#include "server/support/labels.h"

/* labels_free() is safe after a failure. */
bool labels_read(const char *path, labels *l);

#endif
