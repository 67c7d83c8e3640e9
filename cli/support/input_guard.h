/* Keeps a command from writing over a file that it reads, by whatever name or link. */
#ifndef TARN_CLI_SUPPORT_INPUT_GUARD_H
#define TARN_CLI_SUPPORT_INPUT_GUARD_H

#include <tarn/tarn.h>

/* Does nothing unless `path` leads to a regular file. */
void guard_input(const char *path);

/* The model's file and those of its external data. */
void guard_model(const char *path, const tarn_model_info *info);

/* Fails if `path` leads to a guarded file. Accepts NULL. */
bool may_write(const char *path);

#endif
