/* Saving a model's outputs as .npy files, under names that stay inside one folder. */
#ifndef TARN_CLI_COMMANDS_OUTPUT_DIR_H
#define TARN_CLI_COMMANDS_OUTPUT_DIR_H

#include "cli/support/model.h"

bool save_outputs(const model *m, const char *folder);

/* What a tensor's file is called, before ".npy", unless another has that name. */
char *safe_stem(const char *name);

#endif
