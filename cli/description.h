/* What a model declares: its ports, opsets and operators. */
#ifndef TARN_CLI_DESCRIPTION_H
#define TARN_CLI_DESCRIPTION_H

#include "json_out.h"
#include "model.h"

void print_description(const model *m);
json_t *description_json(const model *m);

#endif
