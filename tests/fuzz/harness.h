/* What the fuzz targets share. */
#ifndef TARN_FUZZ_HARNESS_H
#define TARN_FUZZ_HARNESS_H

#include <tarn/tarn.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whether a call succeeded. Any error is fine but an internal one. With TARN_FUZZ_VERBOSE set, it
 * prints the message. */
bool is_success(tarn_status *status);

/* Reads every byte of a value, so that ASan sees memory that is short or freed. */
void read_value(const tarn_value *value);

/* Loads a model and runs it, on one thread with little memory and time. An input that is not given
 * takes its default, or else zeros. */
void run_bounded(const uint8_t *model, size_t size, tarn_kernels kernels, const tarn_binding *given,
                 size_t given_count);

enum { MOST_PORTS = 32 };

#endif
