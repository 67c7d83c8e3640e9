#include "cli/support/model.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/support/files.h"
#include "cli/support/input_guard.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "cli/support/values.h"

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

const flag model_flags[] = {
    {"external-data", "DIR", parse_path, SETTING(external_data),
     "where external weights lie (default: the model's folder)"},
    {0},
};

/* A command may open a model more than once. */
static void print_warning(void *user, const char *message) {
    static string_list said;
    (void)user;
    for (size_t i = 0; i < said.count; i++)
        if (strcmp(said.items[i], message) == 0)
            return;
    parse_repeated(NULL, format("%s", message), &said);
    report("warning: %s", message);
}

static tarn_binding *bindings_for(const tarn_port *const *ports, size_t count) {
    tarn_binding *bindings = allocate(count, sizeof *bindings);
    for (size_t i = 0; i < count; i++)
        bindings[i].name = ports[i]->name;
    return bindings;
}

static bool is_stream(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)));
}

/* A stream can be read only once, so its bytes are kept. */
static bool open_stream(const char *path, tarn_session_options options, tarn_session **session) {
    static struct piped_model {
        const char *path;
        file_bytes file;
    } * read;
    static size_t count;
    size_t at = 0;
    while (at < count && strcmp(read[at].path, path) != 0)
        at++;
    if (at == count) {
        read = grow(read, count, sizeof *read);
        read[count++].path = path;
        if (!read_limited_file(path, INT32_MAX, &read[at].file))
            return false;
    }
    options.name = path;
    return check(
        tarn_session_open_memory(read[at].file.data, read[at].file.size, &options, session));
}

bool model_open_with(const char *path, tarn_session_options options, model *m) {
    *m = (model){.path = path};
    options.on_warning = print_warning;
    if (is_stream(path) ? !open_stream(path, options, &m->session)
                        : !check(tarn_session_open(path, &options, &m->session)))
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
    options.external_data_dir = s->external_data;
    options.extra_outputs = s->tensors.items;
    options.extra_output_count = s->tensors.count;
    return options;
}

bool model_open(const char *path, const settings *s, model *m) {
    return model_open_with(path, session_options(s), m);
}

bool model_open_description(const char *path, const settings *s, model *m) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.describe_only = true;
    options.external_data_dir = s->external_data;
    options.allow_newer_opset = s->allow_newer_opset;
    return model_open_with(path, options, m);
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

size_t model_list_given(model *m) {
    size_t count = 0;
    for (size_t i = 0; i < m->info->input_count; i++)
        if (m->inputs[i].value)
            m->given[count++] = m->inputs[i];
    return count;
}

static bool run_given(model *m, size_t count, const tarn_run_options *options) {
    return check(
        tarn_session_run(m->session, options, m->given, count, m->outputs, m->info->output_count));
}

bool model_run(model *m, const tarn_run_options *options) {
    return run_given(m, model_list_given(m), options);
}

static tarn_value *matching_input(const model *m, size_t index, const model *source) {
    for (size_t i = 0; i < source->info->input_count; i++)
        if (strcmp(source->inputs[i].name, m->inputs[index].name) == 0)
            return source->inputs[i].value;
    bool in_order =
        source->info->input_count == m->info->input_count && !m->info->inputs[index]->has_default;
    return in_order ? source->inputs[index].value : NULL;
}

bool model_run_on(model *m, const model *source, const tarn_run_options *options) {
    size_t count = 0;
    model_drop_inputs(m);
    for (size_t i = 0; i < m->info->input_count; i++) {
        tarn_value *value = matching_input(m, i, source);
        tarn_dtype has = tarn_value_dtype(value), takes = m->info->inputs[i]->type;
        if (has != takes && is_floating(has) && is_floating(takes) &&
            tarn_value_kind(value) == TARN_TENSOR) {
            if (!convert_tensor(value, takes, &m->inputs[i].value))
                return false;
            value = m->inputs[i].value;
        }
        if (value)
            m->given[count++] = (tarn_binding){m->inputs[i].name, value};
    }
    return run_given(m, count, options);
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
