/* The commands, each in a file of its own. */
#ifndef TARN_CLI_COMMANDS_COMMANDS_H
#define TARN_CLI_COMMANDS_COMMANDS_H

#include "cli/support/options.h"

extern const command run_command, test_command, bench_command, inspect_command, compare_command,
    serve_command;
extern const command completion_command, man_command;

/* All of them, and then NULL. */
extern const command *const commands[];

#endif
