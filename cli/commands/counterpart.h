/* What `tarn compare` compares a model against: another run, or saved arrays. */
#ifndef TARN_CLI_COMMANDS_COUNTERPART_H
#define TARN_CLI_COMMANDS_COUNTERPART_H

#include "cli/commands/recording.h"

typedef struct counterpart {
    /* Another run: as users get it, and node by node. */
    model model;
    recording nodes;
    /* Or arrays, under the names of our tensors. */
    tarn_binding *saved;
    size_t saved_count;
} counterpart;

/* With a fixed seed, so that random operators agree. */
tarn_session_options repeatable_options(const settings *s);

/* Whether --against names a model of its own. */
bool is_against_model(const settings *s);

/* Runs or reads it. `ours` has its inputs. It needs freeing even after a failure. */
bool counterpart_open(const settings *s, const model *ours, const recording *nodes, counterpart *c);
void counterpart_free(counterpart *c);

/* The counterpart of our output number `index`, or NULL. */
const tarn_value *counterpart_output(const counterpart *c, const model *ours, size_t index);

/* That of an inner tensor: NULL, or a value for the caller to free. */
bool counterpart_tensor(const counterpart *c, const recording *nodes, const recorded_tensor *ours,
                        tarn_value **value);

#endif
