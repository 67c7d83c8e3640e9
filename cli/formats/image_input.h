/* Fitting a picture to a model's input. */
#ifndef TARN_CLI_FORMATS_IMAGE_INPUT_H
#define TARN_CLI_FORMATS_IMAGE_INPUT_H

#include <tarn/tarn.h>

#include "cli/support/files.h"
#include "cli/support/settings.h"

/* Failures do not name the file. */
bool image_decode(file_bytes file, const tarn_port *port, const image_settings *image,
                  tarn_value **tensor);

#endif
