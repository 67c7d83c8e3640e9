/* What the server's fuzz targets share. */
#ifndef TARN_TESTS_FUZZ_ECHO_H
#define TARN_TESTS_FUZZ_ECHO_H

#include "server/core/tensors/inference.h"

/* A model with an optional input of any shape for each type, named "1", "2" and so on, and an
 * output of the same name. */
const signature *echo_signature(void);

/* Stands in for a run, and presents its outputs. False if one was asked for that has no input. */
bool echo(inference *n);

/* Frees `n`, and aborts if its account has gone past the budget or below nothing. */
void settle(inference *n);

#endif
