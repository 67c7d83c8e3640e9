/* What one run of a model would cost, found without running it. */
#ifndef TARN_CLI_COMMANDS_COSTS_H
#define TARN_CLI_COMMANDS_COSTS_H

#include "cli/support/json_out.h"
#include "cli/support/model.h"

typedef struct costs {
    tarn_estimate estimate;
    char *why_unknown; /* NULL if there is an estimate; the caller frees it */
} costs;

/* For a model that is open as a description, at the shapes of `fed`'s inputs. */
costs estimate_costs(const model *m, model *fed);

void print_costs(const model *m, const model *fed, const costs *c);
void add_costs(const model *m, const costs *c, json_t *root);

#endif
