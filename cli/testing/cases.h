/* ONNX test folders: model.onnx beside test_data_set_N folders of input_N.pb and output_N.pb. */
#ifndef TARN_CLI_TESTING_CASES_H
#define TARN_CLI_TESTING_CASES_H

#include "cli/support/settings.h"

typedef enum verdict { PASSED, FAILED, SKIPPED, VERDICTS } verdict;

typedef struct test_case {
    char *path, *name;
    verdict verdict;
    char *message; /* why it did not pass; NULL until it has run */
    double seconds;
} test_case;

typedef struct case_list {
    test_case *items;
    size_t count;
    size_t totals[VERDICTS];
} case_list;

/* ---- case_search.c ---- */

/* The cases under `paths` whose names match any filter, or all if there is none. */
bool find_cases(const string_list *paths, const string_list *filters, case_list *cases);
void free_cases(case_list *cases);

/* ---- case_files.c ---- */

/* Fails if a report at `path`, which may be NULL, would overwrite a file of a case. */
bool report_spares_cases(const char *path, const case_list *cases);

/* ---- case_check.c ---- */

/* Runs a case in this process. Unless it passes, last_failure() says why. */
verdict check_case(const char *folder, const settings *s);

/* ---- case_process.c ---- */

/* Runs a case in a child process, and fills in its results. Fails only if it cannot start one. */
bool run_case(test_case *c, const settings *s);

/* ---- case_reports.c ---- */

void print_cases_json(const case_list *cases);
bool write_junit(const char *path, const case_list *cases);

#endif
