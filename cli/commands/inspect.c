#include "cli/commands/commands.h"
#include "cli/commands/description.h"
#include "cli/commands/inputs.h"
#include "cli/commands/steps.h"

static const flag inspect_flags[] = {
    {"plan", NULL, parse_switch, SETTING(plan), "run once, and list each step with its kernel"},
    {"json", NULL, parse_switch, SETTING(json), "print JSON"},
    {0},
};

/* `plan` is NULL if none was asked for. */
static void print_results(const model *m, const step_list *plan, bool json) {
    if (json) {
        json_t *root = description_json(m);
        if (plan)
            json_object_set_new(root, "plan", steps_json(plan, false));
        json_print(stdout, root);
        return;
    }
    print_description(m);
    if (plan) {
        puts("\nPlan:");
        steps_print(plan, false);
    }
}

static bool inspect(const settings *s) {
    const char *path = s->operands.items[0];
    bool planning = s->plan || s->shapes.count > 0 || s->inputs.count > 0;
    model m;
    step_list plan = {0};
    bool ok = planning ? model_open(path, s, &m) && bind_or_invent_inputs(&m, s) &&
                             steps_record(&m, 1, &plan)
                       : model_open_description(path, &m);
    if (ok)
        print_results(&m, planning ? &plan : NULL, s->json);
    steps_free(&plan);
    model_close(&m);
    return ok;
}

const command inspect_command = {
    .name = "inspect",
    .operand = "MODEL",
    .summary = "Describe a model, and how Tarn would run it",
    .details = "Lists its inputs, outputs, opsets and operators, and those that Tarn lacks.\n"
               "--shape and --input imply --plan.\n\n"
               "  tarn inspect net.onnx --plan --shape input=1x3x224x224",
    .flags = {inspect_flags, shape_flags, input_flags, session_flags},
    .run = inspect,
};
