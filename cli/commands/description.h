/* What a model declares: its ports, opsets and operators. */
#ifndef TARN_CLI_COMMANDS_DESCRIPTION_H
#define TARN_CLI_COMMANDS_DESCRIPTION_H

#include "cli/support/json_out.h"
#include "cli/support/model.h"

void print_description(const model *m);
json_t *description_json(const model *m);

#endif
