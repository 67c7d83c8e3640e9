/* Reading one input from a file. Its content, not its name, decides the format. */
#ifndef TARN_CLI_FORMATS_INPUT_FILE_H
#define TARN_CLI_FORMATS_INPUT_FILE_H

#include <tarn/tarn.h>

#include "cli/support/settings.h"

/* `*value` is the caller's to free, even after a failure. */
bool read_input(const char *path, const tarn_port *port, const image_settings *image,
                tarn_value **value);

#endif
