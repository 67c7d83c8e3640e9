#include "cli/support/model.h"

#include <stdlib.h>

#include "cli/support/input_guard.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"

/* Choices are listed in the order of tarn_device and tarn_kernels. */
const flag session_flags[] = {
    {"device", "cpu|cuda|auto", parse_choice, SETTING(device), "where to run (default: cpu)"},
    {"threads", "N", parse_positive, SETTING(threads), "CPU threads (default: all allowed CPUs)"},
    {"kernels", "auto|onednn|native|reference", parse_choice, SETTING(kernels),
     "which CPU kernels are tried first"},
    {"no-fallback", NULL, parse_switch, SETTING(no_fallback),
     "fail if a node cannot run on the chosen GPU"},
    {"memory-limit", "MIB", parse_positive, SETTING(memory_limit_mib),
     "fail rather than let a model allocate more than this"},
    {"no-winograd", NULL, parse_switch, SETTING(no_winograd),
     "compute 3x3 convolutions directly: slower, with less rounding"},
    {"bfloat16-math", NULL, parse_switch, SETTING(bfloat16_math),
     "let float32 products round their operands to bfloat16, with AMX"},
    {"allow-newer-opset", NULL, parse_switch, SETTING(allow_newer_opset),
     "read a file of a newer opset as the newest that Tarn knows"},
    {"map-files", NULL, parse_switch, SETTING(map_files),
     "leave weights in their files, which must not change meanwhile"},
    {0},
};

static void print_warning(void *user, const char *message) {
    (void)user;
    report("warning: %s", message);
}

static tarn_binding *bindings_for(const tarn_port *const *ports, size_t count) {
    tarn_binding *bindings = allocate(count, sizeof *bindings);
    for (size_t i = 0; i < count; i++)
        bindings[i].name = ports[i]->name;
    return bindings;
}

static bool open_with(const char *path, tarn_session_options *options, model *m) {
    *m = (model){.path = path};
    options->on_warning = print_warning;
    if (!check(tarn_session_open(path, options, &m->session)))
        return false;
    m->info = tarn_session_info(m->session);
    guard_model(path, m->info);
    m->inputs = bindings_for(m->info->inputs, m->info->input_count);
    m->outputs = bindings_for(m->info->outputs, m->info->output_count);
    m->given = allocate(m->info->input_count, sizeof *m->given);
    return true;
}

tarn_session_options session_options(const settings *s) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.device = (tarn_device)s->device;
    options.threads = s->threads;
    options.kernels = (tarn_kernels)s->kernels;
    options.memory_limit = (uint64_t)s->memory_limit_mib << 20;
    options.storage = s->map_files ? TARN_STORAGE_BORROW : TARN_STORAGE_COPY;
    options.allow_newer_opset = s->allow_newer_opset;
    options.no_fallback = s->no_fallback;
    options.bfloat16_math = s->bfloat16_math;
    options.no_winograd = s->no_winograd;
    return options;
}

bool model_open(const char *path, const settings *s, model *m) {
    tarn_session_options options = session_options(s);
    return open_with(path, &options, m);
}

bool model_open_description(const char *path, model *m) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.describe_only = true;
    return open_with(path, &options, m);
}

static void drop_values(tarn_binding *bindings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tarn_value_free(bindings[i].value);
        bindings[i].value = NULL;
    }
}

void model_drop_inputs(model *m) {
    drop_values(m->inputs, m->info->input_count);
}

void model_drop_outputs(model *m) {
    drop_values(m->outputs, m->info->output_count);
}

void model_close(model *m) {
    if (m->info) {
        model_drop_inputs(m);
        model_drop_outputs(m);
    }
    free(m->inputs);
    free(m->outputs);
    free(m->given);
    tarn_session_free(m->session);
    *m = (model){0};
}

bool model_run(model *m, const tarn_run_options *options) {
    size_t count = 0;
    for (size_t i = 0; i < m->info->input_count; i++)
        if (m->inputs[i].value)
            m->given[count++] = m->inputs[i];
    return check(
        tarn_session_run(m->session, options, m->given, count, m->outputs, m->info->output_count));
}

static void count_step(void *user, const tarn_step_info *step) {
    (void)user, (void)step;
    progress_advance();
}

bool model_run_with_progress(model *m) {
    tarn_run_options options = TARN_RUN_OPTIONS_INIT;
    if (progress_start("steps", 0))
        options.on_step = count_step;
    bool ok = model_run(m, &options);
    progress_clear();
    return ok;
}
