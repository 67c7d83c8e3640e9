/* Made-up inputs, the same on every run. None is zero, since kernels may be faster on zeros. */
#ifndef TARN_CLI_COMMANDS_RANDOM_INPUT_H
#define TARN_CLI_COMMANDS_RANDOM_INPUT_H

#include "cli/support/model.h"

/* Sets the model's input number `index`. With `asked` NULL, it takes the shape of `port`. With
 * `only_size`, a large one is zeros that cannot be written, and nothing is noted. */
bool invent_input(model *m, size_t index, const tarn_port *port, const shape *asked,
                  bool only_size);

#endif
