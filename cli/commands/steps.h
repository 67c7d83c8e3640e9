/* The steps of a run, as the library reports them: the plan, the profile and the trace. */
#ifndef TARN_CLI_COMMANDS_STEPS_H
#define TARN_CLI_COMMANDS_STEPS_H

#include "cli/support/json_out.h"
#include "cli/support/model.h"

enum { MAX_RECORDED_RUNS = 15 };

typedef struct step {
    tarn_step_info info; /* from the first run; its strings and dims are our copies */
    uint64_t durations[MAX_RECORDED_RUNS];
    size_t duration_count;
} step;

typedef struct step_list {
    step *items;
    size_t count;
} step_list;

/* Records the steps of one run, and their times in up to `runs` runs. Replaces the model's
 * outputs. The list needs freeing even after a failure. */
bool steps_record(model *m, size_t runs, step_list *steps);
void steps_free(step_list *steps);

/* Without the steps of its subgraphs. */
double median_ns(const step *s);

/* `timed` adds each step's median time. */
void steps_print(const step_list *steps, bool timed);
json_t *steps_json(const step_list *steps, bool timed);

/* The first recorded run, in Chrome's Trace Event format. */
json_t *steps_trace(const step_list *steps);

#endif
