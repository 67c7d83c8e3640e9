#include "cli/commands/steps.h"

#include <stdlib.h>
#include <string.h>

#include "cli/support/progress.h"
#include "cli/support/table.h"
#include "cli/support/timing.h"
#include "cli/support/values.h"

typedef struct recorder {
    step_list *steps;
    size_t run, position;
} recorder;

static tarn_step_info copy_info(const tarn_step_info *info) {
    tarn_step_info copy = *info;
    copy.node = format("%s", info->node);
    copy.op = format("%s", info->op);
    copy.device = format("%s", info->device);
    copy.kernel = format("%s", info->kernel);
    copy.reason = format("%s", info->reason);
    copy.layout = format("%s", info->layout);
    int64_t *dims = allocate(info->rank, sizeof *dims);
    for (size_t i = 0; i < info->rank; i++)
        dims[i] = info->dims[i];
    copy.dims = dims;
    return copy;
}

static void record_step(void *user, const tarn_step_info *info) {
    recorder *r = user;
    step_list *steps = r->steps;
    if (r->run == 0) {
        steps->items = grow(steps->items, steps->count, sizeof *steps->items);
        steps->items[steps->count++] = (step){.info = copy_info(info)};
    }
    /* A later run may take another branch; only the steps that it shares are timed. */
    size_t at = r->position++;
    if (at < steps->count && strcmp(steps->items[at].info.node, info->node) == 0)
        steps->items[at].durations[steps->items[at].duration_count++] = info->own_ns;
    progress_advance();
}

bool steps_record(model *m, size_t runs, step_list *steps) {
    recorder r = {.steps = steps};
    tarn_run_options options = TARN_RUN_OPTIONS_INIT;
    options.on_step = record_step;
    options.user = &r;
    bool ok = true;
    progress_start("steps", 0);
    for (; ok && r.run < runs && r.run < MAX_RECORDED_RUNS; r.run++) {
        r.position = 0;
        model_drop_outputs(m);
        ok = model_run(m, &options);
    }
    progress_clear();
    for (size_t i = 0; i < steps->count; i++)
        sort_durations(steps->items[i].durations, steps->items[i].duration_count);
    return ok;
}

void steps_free(step_list *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        const tarn_step_info *info = &steps->items[i].info;
        const void *copies[] = {info->node,   info->op,     info->device, info->kernel,
                                info->reason, info->layout, info->dims};
        for (size_t k = 0; k < sizeof copies / sizeof *copies; k++)
            free((void *)copies[k]);
    }
    free(steps->items);
}

double median_ns(const step *s) {
    return quantile(s->durations, s->duration_count, 0.5);
}

void steps_print(const step_list *steps, bool timed) {
    static const char *const headings[] = {"time",   "share",  "node",   "op",    "device",
                                           "kernel", "layout", "output", "reason"};
    enum { COLUMNS = sizeof headings / sizeof *headings, TIME_COLUMNS = 2 };
    double total = 0;
    bool any_reason = false;
    for (size_t i = 0; i < steps->count; i++) {
        total += median_ns(&steps->items[i]);
        any_reason |= *steps->items[i].info.reason != '\0';
    }
    table rows = {.columns = timed ? "rrlllllll" : "lllllll"};
    for (size_t i = timed ? 0 : TIME_COLUMNS; i < COLUMNS; i++)
        table_add(&rows, "%s", i + 1 < COLUMNS || any_reason ? headings[i] : "");
    for (size_t i = 0; i < steps->count; i++) {
        const step *s = &steps->items[i];
        if (timed) {
            table_add(&rows, "%s", show_duration(median_ns(s)).text);
            table_add(&rows, "%.1f%%", total > 0 ? 100 * median_ns(s) / total : 0);
        }
        table_add(&rows, "%s", s->info.node);
        table_add(&rows, "%s", s->info.op);
        table_add(&rows, "%s", s->info.device);
        table_add(&rows, "%s", s->info.kernel);
        table_add(&rows, "%s", s->info.layout);
        char *dims = dims_text(s->info.dims, s->info.rank);
        table_add(&rows, "%s %s", tarn_dtype_name(s->info.type), dims);
        free(dims);
        table_add(&rows, "%s", s->info.reason);
    }
    table_print(&rows);
}

static json_t *step_json(const tarn_step_info *info) {
    return json_pack("{so so so so so ss so so sI sI}", "node", json_text(info->node), "op",
                     json_text(info->op), "device", json_text(info->device), "kernel",
                     json_text(info->kernel), "layout", json_text(info->layout), "type",
                     tarn_dtype_name(info->type), "shape", json_dims(info->dims, info->rank),
                     "reason", json_text(info->reason), "flops", (json_int_t)info->flops, "bytes",
                     (json_int_t)info->bytes);
}

json_t *steps_json(const step_list *steps, bool timed) {
    json_t *array = json_array();
    for (size_t i = 0; i < steps->count; i++) {
        json_t *entry = step_json(&steps->items[i].info);
        if (timed)
            json_object_set_new(entry, "median_us", json_real(median_ns(&steps->items[i]) / 1e3));
        json_array_append_new(array, entry);
    }
    return array;
}

json_t *steps_trace(const step_list *steps) {
    json_t *events = json_array();
    for (size_t i = 0; i < steps->count; i++) {
        const tarn_step_info *info = &steps->items[i].info;
        json_array_append_new(events, json_pack("{so so ss sf sf si si so}", "name",
                                                json_text(info->node), "cat", json_text(info->op),
                                                "ph", "X", "ts", (double)info->start_ns / 1e3,
                                                "dur", (double)info->duration_ns / 1e3, "pid", 1,
                                                "tid", 1, "args", step_json(info)));
    }
    return json_pack("{so}", "traceEvents", events);
}
