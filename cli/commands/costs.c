#include "cli/commands/costs.h"

#include <stdlib.h>

#include "cli/support/report.h"
#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { SHOWN_INPUTS = 4 };

costs estimate_costs(const model *m, model *fed) {
    costs c = {TARN_ESTIMATE_INIT};
    size_t count = model_list_given(fed);
    if (!check(tarn_session_estimate(m->session, fed->given, count, &c.estimate)))
        c.why_unknown = format("%s", last_failure());
    return c;
}

static double peak_bytes(const model *m, const costs *c) {
    return (double)m->info->weight_bytes + (double)c->estimate.activation_bytes;
}

static void add_amount(table *rows, const char *label, double amount, const char *unit) {
    table_add(rows, "%s", label);
    table_take(rows, amount_text(amount, unit));
}

void print_costs(const model *m, const model *fed, const costs *c) {
    puts("\nOne run:");
    if (c->why_unknown) {
        print_line(stdout, "  FLOPs and peak memory are unknown: %s", c->why_unknown);
        return;
    }
    table rows = {.columns = "ll"};
    for (size_t i = 0; i < fed->info->input_count && i < SHOWN_INPUTS && fed->inputs[i].value;
         i++) {
        table_add(&rows, "with %s", fed->inputs[i].name);
        table_take(&rows, value_text(fed->inputs[i].value));
    }
    add_amount(&rows, "FLOPs", (double)c->estimate.flops, "");
    add_amount(&rows, "activations", (double)c->estimate.activation_bytes, "B");
    add_amount(&rows, "peak memory", peak_bytes(m, c), "B");
    table_print(&rows);
    size_t uncounted = c->estimate.uncounted_nodes;
    if (uncounted)
        printf("  That leaves out %zu node%s whose shapes only a run would show.\n", uncounted,
               plural(uncounted));
}

void add_costs(const model *m, const costs *c, json_t *root) {
    const tarn_estimate *e = &c->estimate;
    const struct {
        const char *key;
        uint64_t amount;
    } figures[] = {{"flops", e->flops},
                   {"activation_bytes", e->activation_bytes},
                   {"peak_memory_bytes", m->info->weight_bytes + e->activation_bytes},
                   {"uncounted_nodes", e->uncounted_nodes}};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        json_object_set_new(root, figures[i].key,
                            c->why_unknown ? json_null()
                                           : json_integer((json_int_t)figures[i].amount));
}
