#include "cli/commands/commands.h"

const command *const commands[] = {&run_command,        &test_command,    &bench_command,
                                   &inspect_command,    &compare_command, &serve_command,
                                   &completion_command, &man_command,     NULL};
