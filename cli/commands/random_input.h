/* Made-up inputs, the same on every run. None is zero, since kernels may be faster on zeros. */
#ifndef TARN_CLI_COMMANDS_RANDOM_INPUT_H
#define TARN_CLI_COMMANDS_RANDOM_INPUT_H

#include "cli/support/model.h"

/* Sets the model's input number `index`. With `asked` NULL, it takes the declared shape. */
bool invent_input(model *m, size_t index, const shape *asked);

#endif
