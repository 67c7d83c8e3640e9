/* A session opened as the common flags say, with bindings for its inputs and outputs. */
#ifndef TARN_CLI_SUPPORT_MODEL_H
#define TARN_CLI_SUPPORT_MODEL_H

#include <tarn/tarn.h>

#include "cli/support/options.h"

/* --device, --threads and the other flags that every command takes. */
extern const flag session_flags[];

tarn_session_options session_options(const settings *s);

typedef struct model {
    const char *path;
    tarn_session *session;
    const tarn_model_info *info;
    /* One binding for each port, in order. The model owns the values; NULL where there is none. */
    tarn_binding *inputs, *outputs;
    tarn_binding *given; /* scratch: the inputs that have a value */
} model;

/* model_close() is safe after either fails. */
bool model_open(const char *path, const settings *s, model *m);
bool model_open_description(const char *path, model *m);
void model_close(model *m);

/* Runs on the inputs that have a value. Outputs that have one are filled in place. */
bool model_run(model *m, const tarn_run_options *options);

/* Runs once, with a count of steps on a terminal if that takes long. */
bool model_run_with_progress(model *m);

void model_drop_inputs(model *m);
void model_drop_outputs(model *m);

#endif
