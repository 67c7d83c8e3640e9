/* Fitting a picture to a model's input. */
#ifndef TARN_CLI_FORMATS_IMAGE_INPUT_H
#define TARN_CLI_FORMATS_IMAGE_INPUT_H

#include <tarn/tarn.h>

#include "cli/support/files.h"
#include "cli/support/settings.h"

/* A file's bytes, and what to call it. */
typedef struct named_file {
    const char *path;
    file_bytes file;
} named_file;

/* Makes one batch of the pictures. The first decides the sizes that are open. `*tensor` is the
 * caller's to free, even after a failure. */
bool image_decode(const named_file *files, size_t count, const tarn_port *port,
                  const image_settings *image, tarn_value **tensor);

#endif
