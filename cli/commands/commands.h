/* The commands, each in its own command_*.c. */
#ifndef TARN_CLI_COMMANDS_COMMANDS_H
#define TARN_CLI_COMMANDS_COMMANDS_H

#include "cli/support/options.h"

extern const command run_command, test_command, bench_command, inspect_command, serve_command;

#endif
