/* Giving a model its inputs, as --input and --shape say. */
#ifndef TARN_CLI_COMMANDS_INPUTS_H
#define TARN_CLI_COMMANDS_INPUTS_H

#include "cli/support/model.h"

extern const flag input_flags[]; /* --input, --dim, and how pictures are read */
extern const flag shape_flags[]; /* --shape */

/* What becomes of an input that the model needs, and that has no file. */
typedef enum missing_inputs {
    REFUSE_MISSING,
    INVENT_MISSING,
    SIZE_MISSING, /* the same, with no notes, and a large one takes no memory */
} missing_inputs;

bool bind_inputs(model *m, const settings *s, missing_inputs missing);

/* Its two halves: the inputs that the command line mentions, and the rest. */
bool bind_given_inputs(model *m, const settings *s, missing_inputs missing);
bool bind_other_inputs(model *m, const settings *s, missing_inputs missing);

#endif
