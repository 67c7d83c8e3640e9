/* Making one input of a file. Its content, not its name, decides the format. */
#ifndef TARN_CLI_FORMATS_INPUT_FILE_H
#define TARN_CLI_FORMATS_INPUT_FILE_H

#include <tarn/tarn.h>

#include "cli/formats/image_input.h"

/* There may be more than one file only if they are pictures. `*value` is the caller's to free, even
 * after a failure. */
bool decode_input(const named_file *files, size_t count, const tarn_port *port,
                  const image_settings *image, tarn_value **value);

#endif
