/* Which of a model's inputs each --input and --shape is for. */
#ifndef TARN_CLI_COMMANDS_REQUESTS_H
#define TARN_CLI_COMMANDS_REQUESTS_H

#include "cli/formats/image_input.h"
#include "cli/support/model.h"

/* What the command line says about one input: files, a shape, or neither. */
typedef struct request {
    named_file *files; /* several are pictures; it owns their paths and bytes */
    size_t count;
    const shape *shape;
} request;

/* Reads the files. There is a request for each input, to be freed even after a failure. */
bool requests_read(const model *m, const settings *s, request **requests);
void requests_free(const model *m, request *requests);

/* Adds the model's path and what it expects to the failure. Returns false. */
bool list_inputs(const model *m);

#endif
