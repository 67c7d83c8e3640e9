/* What `tarn run` prints about an output. */
#ifndef TARN_CLI_COMMANDS_SUMMARY_H
#define TARN_CLI_COMMANDS_SUMMARY_H

#include <tarn/tarn.h>

#include "cli/formats/labels.h"

/* The type and shape, the range, and the first few elements. */
void print_summary(const char *name, const tarn_value *value);

/* The length of a value's rows, read as class scores; 0 if it cannot be read so. */
size_t class_count(const tarn_value *value);

/* The `top` best classes of each row, named if there is a label for each class. */
bool print_top(const tarn_value *value, size_t top, const labels *l);

#endif
