/* --check-finite: finding the node at which a NaN or an infinity starts. */
#ifndef TARN_CLI_COMMANDS_FINITE_H
#define TARN_CLI_COMMANDS_FINITE_H

#include "cli/support/model.h"

/* Runs the model again on its inputs, node by node, and fails with the first that is at fault. */
bool check_nodes_finite(const model *m, const settings *s);

/* After a sound check and the model's own run: fails if fusing nodes has made a NaN. */
bool check_outputs_finite(const model *m);

#endif
