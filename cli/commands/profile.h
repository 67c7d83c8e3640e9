/* Where the time goes, on one screen. */
#ifndef TARN_CLI_COMMANDS_PROFILE_H
#define TARN_CLI_COMMANDS_PROFILE_H

#include "cli/commands/steps.h"

/* By operator, and then the slowest steps, in at most `lines` lines of 120 columns. */
void profile_print(const step_list *steps, size_t lines);

#endif
