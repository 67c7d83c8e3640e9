#include <math.h>
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/commands/steps.h"
#include "cli/support/files.h"
#include "cli/support/input_guard.h"
#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/timing.h"
#include "cli/support/values.h"

enum { WARM_UP_RUNS = 10, MIN_RUNS = 10, MAX_RUNS = 100000 };
static const double warm_up_ns = 0.2e9, default_total_ns = 1e9;

static const flag bench_flags[] = {
    {"runs", "N", parse_positive, SETTING(runs),
     "timed runs (default: a second's worth, 10 or more)"},
    {"profile", NULL, parse_switch, SETTING(profile), "also time each step"},
    {"trace", "FILE", parse_path, SETTING(trace), "write one run as a Chrome trace"},
    {"json", NULL, parse_switch, SETTING(json), "print JSON"},
    {0},
};

typedef struct timings {
    uint64_t load, first_run;
    uint64_t *runs; /* sorted */
    size_t count;
} timings;

static bool fits_own_buffer(const tarn_value *value) {
    return value && tarn_value_kind(value) == TARN_TENSOR && tarn_value_dtype(value) != TARN_STRING;
}

/* Swaps the outputs for buffers of our own, as a program that cares for speed would pass. */
static bool own_output_buffers(model *m) {
    bool ok = true;
    for (size_t i = 0; ok && i < m->info->output_count; i++) {
        tarn_value *result = m->outputs[i].value;
        m->outputs[i].value = NULL;
        if (fits_own_buffer(result))
            ok = check(tarn_tensor_create(tarn_value_dtype(result), tarn_tensor_dims(result),
                                          tarn_tensor_rank(result), NULL, &m->outputs[i].value));
        tarn_value_free(result);
    }
    return ok;
}

static bool time_run(model *m, uint64_t *duration) {
    for (size_t i = 0; i < m->info->output_count; i++) {
        if (!fits_own_buffer(m->outputs[i].value)) {
            tarn_value_free(m->outputs[i].value);
            m->outputs[i].value = NULL;
        }
    }
    uint64_t start = now_ns();
    bool ok = model_run(m, NULL);
    *duration = now_ns() - start;
    return ok;
}

static bool measure(model *m, const settings *s, timings *t) {
    if (!time_run(m, &t->first_run) || !own_output_buffers(m))
        return false;
    uint64_t latest = 0, spent = 0;
    for (int i = 0; i < WARM_UP_RUNS && (double)spent < warm_up_ns; i++, spent += latest)
        if (!time_run(m, &latest))
            return false;
    double affordable = default_total_ns / (double)(latest + 1);
    t->count = s->runs ? (size_t)s->runs : (size_t)fmin(fmax(affordable, MIN_RUNS), MAX_RUNS);
    t->runs = allocate(t->count, sizeof *t->runs);
    bool ok = true;
    progress_start("runs", t->count);
    for (size_t i = 0; ok && i < t->count; i++) {
        ok = time_run(m, &t->runs[i]);
        progress_advance();
    }
    progress_clear();
    sort_durations(t->runs, t->count);
    return ok;
}

typedef struct figure {
    const char *label, *key;
    double ns;
} figure;

enum { FIGURES = 5 };

static void print_json(const model *m, size_t runs, const figure *figures, const step_list *steps) {
    json_t *inputs = json_array();
    for (size_t i = 0; i < m->info->input_count; i++) {
        const tarn_value *value = m->inputs[i].value;
        if (is_map(tarn_value_kind(value)))
            value = tarn_map_values(value);
        if (value && tarn_value_kind(value) == TARN_TENSOR)
            json_array_append_new(
                inputs, json_pack("{so ss so}", "name", json_text(m->inputs[i].name), "type",
                                  tarn_dtype_name(tarn_value_dtype(value)), "shape",
                                  json_dims(tarn_tensor_dims(value), tarn_tensor_rank(value))));
    }
    json_t *root = json_pack("{so so si sI}", "model", json_text(m->path), "inputs", inputs,
                             "threads", tarn_session_threads(m->session), "runs", (json_int_t)runs);
    for (size_t i = 0; i < FIGURES; i++)
        json_object_set_new(root, figures[i].key, json_real(figures[i].ns / 1e3));
    if (steps)
        json_object_set_new(root, "profile", steps_json(steps, true));
    json_print(stdout, root);
}

static void print_text(const model *m, size_t runs, const figure *figures, const step_list *steps) {
    size_t threads = (size_t)tarn_session_threads(m->session);
    print_line(stdout, "%s: %zu run%s on %zu thread%s", m->path, runs, plural(runs), threads,
               plural(threads));
    table rows = {.columns = "ll"};
    for (size_t i = 0; i < m->info->input_count; i++) {
        if (m->inputs[i].value) {
            table_add(&rows, "input %s", m->inputs[i].name);
            table_take(&rows, value_text(m->inputs[i].value));
        }
    }
    for (size_t i = 0; i < FIGURES; i++) {
        table_add(&rows, "%s", figures[i].label);
        table_add(&rows, "%s", show_duration(figures[i].ns).text);
    }
    table_print(&rows);
    if (steps) {
        puts("\nProfile:");
        steps_print(steps, true);
    }
}

static void print_results(const model *m, const settings *s, const timings *t,
                          const step_list *steps) {
    const figure figures[FIGURES] = {
        {"median", "median_us", quantile(t->runs, t->count, 0.5)},
        {"min", "min_us", (double)t->runs[0]},
        {"p99", "p99_us", quantile(t->runs, t->count, 0.99)},
        {"load", "load_us", (double)t->load},
        {"first run", "first_run_us", (double)t->first_run},
    };
    (s->json ? print_json : print_text)(m, t->count, figures, s->profile ? steps : NULL);
}

static bool write_trace(const char *path, const step_list *steps) {
    output_file file;
    if (!output_open_named(path, &file))
        return false;
    json_print(file.stream, steps_trace(steps));
    return output_close(&file);
}

static bool bench(const settings *s) {
    model m;
    timings t = {0};
    step_list steps = {0};
    uint64_t start = now_ns();
    bool ok = model_open(s->operands.items[0], s, &m);
    t.load = now_ns() - start;
    ok = ok && bind_or_invent_inputs(&m, s) && may_write(s->trace) && measure(&m, s, &t);
    /* In runs of their own, so that reading the clock at each step does not slow the timed ones. */
    if (ok && (s->profile || s->trace))
        ok = steps_record(&m, s->profile ? t.count : 1, &steps);
    if (ok)
        print_results(&m, s, &t, &steps);
    ok = ok && (!s->trace || write_trace(s->trace, &steps));
    steps_free(&steps);
    free(t.runs);
    model_close(&m);
    return ok;
}

const command bench_command = {
    .name = "bench",
    .operand = "MODEL",
    .summary = "Time whole runs of a model",
    .details = "Inputs that are not given are random, and the same each time.\n\n"
               "  tarn bench net.onnx --shape input=8x3x224x224 --threads 2 --profile",
    .flags = {bench_flags, shape_flags, input_flags, session_flags},
    .run = bench,
};
