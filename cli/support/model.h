/* A session opened as the common flags say, with bindings for its inputs and outputs. */
#ifndef TARN_CLI_SUPPORT_MODEL_H
#define TARN_CLI_SUPPORT_MODEL_H

#include <tarn/tarn.h>

#include "cli/support/options.h"

/* --device, --threads and the other flags that every command takes. */
extern const flag session_flags[];

/* --external-data, for the commands that take one model. */
extern const flag model_flags[];

tarn_session_options session_options(const settings *s);

typedef struct model {
    const char *path;
    tarn_session *session;
    const tarn_model_info *info;
    /* One binding for each port, in order. The model owns the values; NULL where there is none. */
    tarn_binding *inputs, *outputs;
    tarn_binding *given; /* scratch: the inputs that have a value */
} model;

/* A pipe may be opened many times. model_close() is safe after any of these fails. */
bool model_open(const char *path, const settings *s, model *m);
bool model_open_description(const char *path, const settings *s, model *m);
bool model_open_with(const char *path, tarn_session_options options, model *m);
void model_close(model *m);

/* Fills `given`, and says with how many. */
size_t model_list_given(model *m);

/* Runs on the inputs that have a value. Outputs that have one are filled in place. */
bool model_run(model *m, const tarn_run_options *options);

/* The same on another model's inputs, matched by name or else in order. Floating-point numbers are
 * converted to the type that it takes. */
bool model_run_on(model *m, const model *source, const tarn_run_options *options);

/* Runs once, with a count of steps on a terminal if that takes long. */
bool model_run_with_progress(model *m);

void model_drop_inputs(model *m);
void model_drop_outputs(model *m);

#endif
