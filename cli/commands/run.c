#include "cli/commands/commands.h"
#include "cli/commands/finite.h"
#include "cli/commands/inputs.h"
#include "cli/commands/output_dir.h"
#include "cli/commands/summary.h"
#include "cli/support/report.h"
#include "cli/support/text.h"

enum { TOP_WITH_LABELS = 5 };

static const flag run_flags[] = {
    {"output-dir", "DIR", parse_path, SETTING(output_dir), "save each output as DIR/NAME.npy"},
    {"top", "K", parse_positive, SETTING(top), "list the K best classes"},
    {"labels", "FILE", parse_path, SETTING(labels), "class names, one a line; implies --top 5"},
    {"tensor", "NAME", parse_repeated, SETTING(tensors), "also give this inner tensor; repeatable"},
    {"check-finite", NULL, parse_switch, SETTING(check_finite),
     "fail at the first node that makes a NaN or an infinity"},
    {0},
};

/* With a line too many or too few, labels would silently name the wrong classes. */
static bool labels_fit(const model *m, const labels *l, const char *path) {
    for (size_t i = 0; i < m->info->output_count; i++)
        if (class_count(m->outputs[i].value) == l->count)
            return true;
    for (size_t i = 0; i < m->info->output_count; i++)
        if (class_count(m->outputs[i].value) > 0)
            return fail("%s: has %zu label%s, but output \"%s\" has %zu classes", path, l->count,
                        plural(l->count), m->outputs[i].name, class_count(m->outputs[i].value));
    return fail("%s: no output of %s holds class scores", path, m->path);
}

static bool print_outputs(const model *m, const settings *s, const labels *l) {
    size_t top = s->top ? (size_t)s->top : s->labels ? TOP_WITH_LABELS : 0;
    for (size_t i = 0; i < m->info->output_count; i++) {
        const tarn_binding *output = &m->outputs[i];
        print_summary(output->name, output->value);
        if (top > 0 && !print_top(output->value, top, l))
            return false;
    }
    return true;
}

static bool run(const settings *s) {
    labels l = {0};
    model m = {0};
    bool ok = (!s->labels || labels_read(s->labels, &l)) &&
              model_open(s->operands.items[0], s, &m) && bind_inputs(&m, s, REFUSE_MISSING) &&
              (!s->check_finite || check_nodes_finite(&m, s)) && model_run_with_progress(&m) &&
              (!s->check_finite || check_outputs_finite(&m)) &&
              (!s->labels || labels_fit(&m, &l, s->labels)) &&
              (!s->output_dir || save_outputs(&m, s->output_dir)) && print_outputs(&m, s, &l);
    model_close(&m);
    labels_free(&l);
    return ok;
}

const command run_command = {
    .name = "run",
    .operand = "MODEL",
    .summary = "Run a model once and summarise its outputs",
    .details = "Files without a NAME go to the model's inputs in order. Pictures are resized to "
               "fit.\n\n"
               "  tarn run net.onnx --input cat.jpg --labels classes.txt",
    .flags = {input_flags, run_flags, model_flags, session_flags},
    .run = run,
};
