#include "cli/commands/commands.h"
#include "cli/support/model.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/testing/cases.h"

static const flag test_flags[] = {
    {"filter", "GLOB", parse_repeated, SETTING(filters),
     "only cases whose name matches; repeatable"},
    {"timeout", "SECONDS", parse_positive, SETTING(timeout), "for each case (default: 60)"},
    {"json", NULL, parse_switch, SETTING(json), "print every case's result as JSON"},
    {"junit", "FILE", parse_path, SETTING(junit), "also write a JUnit XML report"},
    {0},
};

static bool run_cases(case_list *cases, const settings *s) {
    progress_start("cases", cases->count);
    for (test_case *c = cases->items; c < cases->items + cases->count; c++) {
        if (!run_case(c, s))
            return false;
        cases->totals[c->verdict]++;
        if (c->verdict != PASSED && !s->json) {
            progress_clear();
            print_line(stdout, "%s %s: %s", c->verdict == FAILED ? "FAIL" : "SKIP", c->name,
                       c->message);
        }
        progress_advance();
    }
    progress_clear();
    return true;
}

static bool report_cases(const case_list *cases, const settings *s) {
    const size_t *totals = cases->totals;
    if (s->json)
        print_cases_json(cases);
    else
        printf("%zu passed, %zu failed, %zu skipped\n", totals[PASSED], totals[FAILED],
               totals[SKIPPED]);
    if (s->junit && !write_junit(s->junit, cases))
        return false;
    if (totals[SKIPPED] == cases->count)
        return fail("no case has test data");
    return totals[FAILED] == 0;
}

static bool test(const settings *s) {
    case_list cases = {0};
    bool ok = find_cases(&s->operands, &s->filters, &cases) &&
              report_spares_cases(s->junit, &cases) && run_cases(&cases, s) &&
              report_cases(&cases, s);
    free_cases(&cases);
    return ok;
}

const command test_command = {
    .name = "test",
    .operand = "PATH...",
    .summary = "Check models against their ONNX test data",
    .details = "Runs each folder under PATH that holds model.onnx and test_data_set_* folders.\n\n"
               "  tarn test onnx/backend/test/data --filter '*pool*'",
    .flags = {test_flags, session_flags},
    .run = test,
};
