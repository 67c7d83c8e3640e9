#include "cli/commands/profile.h"

#include <stdlib.h>

#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/timing.h"
#include "cli/support/values.h"

enum { MOST_OPERATORS = 15, FIXED_LINES = 8 };

/* Steps that are counted together. */
typedef struct tally {
    const tarn_step_info *first;
    size_t count;
    double ns, flops, bytes;
} tally;

typedef struct tallies {
    tally *items;
    size_t count;
    double total_ns;
} tallies;

static int slowest_first(const void *left, const void *right) {
    const tally *a = left, *b = right;
    return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns)
                          : (a->first > b->first) - (a->first < b->first);
}

/* A step that repeats, in a loop or over slices of a batch, is one row. */
static tallies count_up(const step_list *steps, bool by_node) {
    tallies all = {allocate(steps->count, sizeof(tally))};
    json_t *places = json_object();
    for (const step *s = steps->items; s < steps->items + steps->count; s++) {
        char *key = format("%s\n%s", s->info.op, by_node ? s->info.node : "");
        if (!json_object_get(places, key)) {
            json_object_set_new_nocheck(places, key, json_integer((json_int_t)all.count));
            all.items[all.count++].first = &s->info;
        }
        tally *t = &all.items[json_integer_value(json_object_get(places, key))];
        *t = (tally){t->first, t->count + 1, t->ns + median_ns(s), t->flops + (double)s->info.flops,
                     t->bytes + (double)s->info.bytes};
        all.total_ns += median_ns(s);
        free(key);
    }
    json_decref(places);
    qsort(all.items, all.count, sizeof(tally), slowest_first);
    return all;
}

static void add_rate(table *rows, double amount, double ns) {
    double rate = ns > 0 ? amount / ns : 0;
    table_add(rows, rate == 0 ? "-" : rate < 1000 ? "%.1f" : "%.2g", rate);
}

static void add_time(table *rows, double ns, double total_ns) {
    table_add(rows, "%s", show_duration(ns).text);
    table_add(rows, "%.1f%%", total_ns > 0 ? 100 * ns / total_ns : 0);
}

/* Returns the rows that it has shown. */
static size_t print_part(const step_list *steps, bool by_node, size_t most) {
    static const char *const headings[] = {"time",    "share", "node",  "op",    "device",
                                           "GFLOP/s", "GB/s",  "steps", "output"};
    static const bool is_of_nodes[] = {[2] = true, [4] = true, [8] = true};
    tallies all = count_up(steps, by_node);
    table rows = {.columns = by_node ? "rrlllrrrl" : "rrlrrr"};
    for (size_t i = 0; i < sizeof headings / sizeof *headings; i++)
        if (by_node || !is_of_nodes[i])
            table_add(&rows, "%s", headings[i]);
    size_t shown = all.count < most ? all.count : most;
    double rest_ns = all.total_ns;
    for (const tally *t = all.items; t < all.items + shown; t++) {
        add_time(&rows, t->ns, all.total_ns);
        if (by_node)
            table_add_tail(&rows, t->first->node, 30);
        table_add_tail(&rows, t->first->op, by_node ? 18 : 60);
        if (by_node)
            table_add(&rows, "%s", t->first->device);
        add_rate(&rows, t->flops, t->ns);
        add_rate(&rows, t->bytes, t->ns);
        table_add(&rows, "%zu", t->count);
        if (by_node) {
            char *dims = dims_text(t->first->dims, t->first->rank), *end = dims;
            for (const char *at = dims; (*end = *at); at++)
                end += *at != ' ';
            table_add_tail(&rows, dims, 16);
            free(dims);
        }
        rest_ns -= t->ns;
    }
    table_print(&rows);
    if (shown < all.count)
        printf("  and %zu more, which take %s%s\n", all.count - shown, show_duration(rest_ns).text,
               by_node ? "; --all-steps lists them" : "");
    free(all.items);
    return shown;
}

void profile_print(const step_list *steps, size_t lines) {
    puts("\nTime by operator:");
    size_t used = FIXED_LINES + print_part(steps, false, MOST_OPERATORS);
    puts("\nSlowest steps:");
    print_part(steps, true, lines - used);
}
