/* Timing runs, alone or in several streams at once. */
#ifndef TARN_CLI_COMMANDS_STREAMS_H
#define TARN_CLI_COMMANDS_STREAMS_H

#include "cli/support/model.h"

enum { MAX_STREAMS = 256 };

typedef struct timings {
    uint64_t load, first_run;
    uint64_t *runs; /* sorted */
    size_t count;
    uint64_t all_runs; /* from the start of the first to the end of the last */
} timings;

/* Fills all but `load`. The caller frees `runs`, even after a failure. */
bool time_streams(model *m, const settings *s, timings *t);

#endif
