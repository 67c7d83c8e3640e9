/* Giving a model its inputs, as --input and --shape say. */
#ifndef TARN_CLI_COMMANDS_INPUTS_H
#define TARN_CLI_COMMANDS_INPUTS_H

#include "cli/support/model.h"

extern const flag input_flags[]; /* --input, and how pictures are read */
extern const flag shape_flags[]; /* --shape */

/* Reads the files. It is an error if that leaves out an input that the model needs. */
bool bind_inputs(model *m, const settings *s);

/* Reads the files, and makes up the rest. */
bool bind_or_invent_inputs(model *m, const settings *s);

#endif
