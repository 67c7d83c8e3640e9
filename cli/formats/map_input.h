/* Maps as JSON: an object, or for a sequence of maps an array of objects with the same keys. */
#ifndef TARN_CLI_FORMATS_MAP_INPUT_H
#define TARN_CLI_FORMATS_MAP_INPUT_H

#include <tarn/tarn.h>

#include "cli/support/files.h"

/* The port gives the types of the keys and the values. */
bool map_decode(file_bytes file, const tarn_port *port, tarn_value **map);

#endif
