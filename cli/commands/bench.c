
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/commands/profile.h"
#include "cli/commands/streams.h"
#include "cli/support/files.h"
#include "cli/support/input_guard.h"

#include "cli/support/report.h"
#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/timing.h"
#include "cli/support/values.h"

enum { SCREEN_LINES = 60, SHOWN_INPUTS = 6, MOST_LINES_ABOVE = SHOWN_INPUTS + 9 };

static const flag bench_flags[] = {
    {"runs", "N", parse_positive, SETTING(runs),
     "timed runs (default: a second's worth, 10 or more)"},
    {"streams", "N", parse_positive, SETTING(streams),
     "run this many at once, which share the CPUs, and give the throughput"},
    {"profile", NULL, parse_switch, SETTING(profile),
     "show which operators and steps take the time"},
    {"all-steps", NULL, parse_switch, SETTING(all_steps),
     "the same as a list of every step, in order"},
    {"trace", "FILE", parse_path, SETTING(trace), "write one run as a Chrome trace"},
    {"json", NULL, parse_switch, SETTING(json), "print JSON"},
    {0},
};

typedef struct figure {
    const char *label, *key;
    double ns;
} figure;

enum { FIGURES = 6 };

static double runs_per_second(const timings *t) {
    return (double)t->count * (double)NS_PER_SECOND / (double)(t->all_runs + 1);
}

static void print_json(const model *m, const settings *s, const timings *t, const figure *figures,
                       const step_list *steps) {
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
    json_t *root =
        json_pack("{so so si sI si sf}", "model", json_text(m->path), "inputs", inputs, "threads",
                  tarn_session_threads(m->session), "runs", (json_int_t)t->count, "streams",
                  s->streams ? s->streams : 1, "runs_per_second", runs_per_second(t));
    for (size_t i = 0; i < FIGURES; i++)
        json_object_set_new(root, figures[i].key, json_real(figures[i].ns / 1e3));
    if (steps)
        json_object_set_new(root, "profile", steps_json(steps, true));
    json_print(stdout, root);
}

static void add_inputs(const model *m, table *rows) {
    size_t given = 0;
    for (size_t i = 0; i < m->info->input_count; i++) {
        if (!m->inputs[i].value || ++given > SHOWN_INPUTS)
            continue;
        char *label = format("input %s", m->inputs[i].name), *type = value_text(m->inputs[i].value);
        table_add_tail(rows, label, 50);
        table_add_tail(rows, type, 60);
        free(type);
        free(label);
    }
    if (given > SHOWN_INPUTS) {
        table_add(rows, "and %zu more", given - SHOWN_INPUTS);
        table_add(rows, "%s", "");
    }
}

static void print_text(const model *m, const settings *s, const timings *t, const figure *figures,
                       const step_list *steps) {
    enum { SHOWN_PATH = 60 };
    size_t threads = (size_t)tarn_session_threads(m->session), length = strlen(m->path);
    char *streams = s->streams
                        ? format(" in each of %d stream%s", s->streams, plural((size_t)s->streams))
                        : format("%s", "");
    print_line(stdout, "%s%s: %zu run%s on %zu thread%s%s", length > SHOWN_PATH ? "..." : "",
               m->path + (length > SHOWN_PATH ? length - SHOWN_PATH : 0), t->count,
               plural(t->count), threads, plural(threads), streams);
    free(streams);
    table rows = {.columns = "ll"};
    add_inputs(m, &rows);
    if (s->streams) {
        table_add(&rows, "throughput");
        table_add(&rows, "%.1f runs/s", runs_per_second(t));
    }

    for (size_t i = 0; i < FIGURES; i++) {
        table_add(&rows, "%s", figures[i].label);
        table_add(&rows, "%s", show_duration(figures[i].ns).text);
    }
    table_print(&rows);
    if (s->all_steps) {
        puts("\nProfile:");
        steps_print(steps, true);
    } else if (steps) {
        /* One line is left for the prompt. */
        profile_print(steps, SCREEN_LINES - MOST_LINES_ABOVE - 1);
    }
}

static void print_results(const model *m, const settings *s, const timings *t,
                          const step_list *steps) {
    const figure figures[FIGURES] = {
        {"median", "median_us", quantile(t->runs, t->count, 0.5)},
        {"min", "min_us", (double)t->runs[0]},
        {"p90", "p90_us", quantile(t->runs, t->count, 0.9)},
        {"p99", "p99_us", quantile(t->runs, t->count, 0.99)},
        {"load", "load_us", (double)t->load},
        {"first run", "first_run_us", (double)t->first_run},
    };
    (s->json ? print_json : print_text)(m, s, t, figures,
                                        s->profile || s->all_steps ? steps : NULL);
}

static bool write_trace(const char *path, const step_list *steps) {
    output_file file;
    if (!output_open_named(path, &file))
        return false;
    json_print(file.stream, steps_trace(steps));
    return output_close(&file);
}

static bool bench(const settings *s) {
    if (s->streams > MAX_STREAMS)
        return fail("--streams %d is past the limit of %d", s->streams, MAX_STREAMS);
    tarn_session_options options = session_options(s);
    if (s->streams && !s->threads)
        options.threads =
            tarn_available_cpus() > s->streams ? tarn_available_cpus() / s->streams : 1;
    model m;
    timings t = {0};
    step_list steps = {0};
    uint64_t start = now_ns();
    bool profiles = s->profile || s->all_steps,
         ok = model_open_with(s->operands.items[0], options, &m);

    t.load = now_ns() - start;
    ok = ok && bind_inputs(&m, s, INVENT_MISSING) && may_write(s->trace) && time_streams(&m, s, &t);
    /* In runs of their own, so that reading the clock at each step does not slow the timed ones. */
    if (ok && (profiles || s->trace))
        ok = steps_record(&m, profiles ? t.count : 1, &steps);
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
    .flags = {bench_flags, shape_flags, input_flags, model_flags, session_flags},
    .run = bench,
};
