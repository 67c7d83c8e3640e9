#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/costs.h"
#include "cli/commands/description.h"
#include "cli/commands/inputs.h"
#include "cli/commands/steps.h"
#include "cli/support/report.h"

static const flag inspect_flags[] = {
    {"plan", NULL, parse_switch, SETTING(plan), "run once, and list each step with its kernel"},
    {"json", NULL, parse_switch, SETTING(json), "print JSON"},
    {0},
};

/* `plan` is NULL if none was asked for. */
static void print_results(const model *m, const model *fed, const costs *c, const step_list *plan,
                          bool json) {
    if (json) {
        json_t *root = description_json(m);
        add_costs(m, c, root);
        if (plan)
            json_object_set_new(root, "plan", steps_json(plan, false));
        json_print(stdout, root);
        return;
    }
    print_description(m);
    print_costs(m, fed, c);
    if (plan) {
        puts("\nPlan:");
        steps_print(plan, false);
    }
}

static bool inspect_running(const model *m, const settings *s) {
    model running;
    step_list plan = {0};
    bool ok = model_open(m->path, s, &running) && bind_inputs(&running, s, INVENT_MISSING) &&
              steps_record(&running, 1, &plan);
    if (ok) {
        costs c = estimate_costs(m, &running);
        print_results(m, &running, &c, &plan, s->json);
        free(c.why_unknown);
    }
    steps_free(&plan);
    model_close(&running);
    return ok;
}

/* A model whose inputs cannot be made up is still described. */
static bool inspect_resting(model *m, const settings *s) {
    if (!bind_given_inputs(m, s, SIZE_MISSING))
        return false;
    costs c = bind_other_inputs(m, s, SIZE_MISSING)
                  ? estimate_costs(m, m)
                  : (costs){.why_unknown = format("%s", last_failure())};
    print_results(m, m, &c, NULL, s->json);
    free(c.why_unknown);
    return true;
}

static bool inspect(const settings *s) {
    model m;
    bool ok = model_open_description(s->operands.items[0], s, &m);
    bool implies_plan = s->shapes.count > 0 || s->inputs.count > 0;
    if (ok)
        ok = s->plan || (implies_plan && !m.info->absent_weight_bytes) ? inspect_running(&m, s)
                                                                       : inspect_resting(&m, s);
    model_close(&m);
    return ok;
}

const command inspect_command = {
    .name = "inspect",
    .operand = "MODEL",
    .summary = "Describe a model, and how Tarn would run it",
    .details = "Lists its inputs, outputs, opsets and operators, and those that Tarn lacks,\n"
               "and estimates a run's FLOPs and memory. --shape and --input imply --plan.\n\n"
               "  tarn inspect net.onnx --plan --shape input=1x3x224x224",
    .flags = {inspect_flags, shape_flags, input_flags, model_flags, session_flags},
    .run = inspect,
};
