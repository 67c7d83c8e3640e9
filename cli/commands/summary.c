#include "cli/commands/summary.h"

#include <math.h>
#include <stdlib.h>

#include "cli/support/ranges.h"
#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { SHOWN_ELEMENTS = 8, SHOWN_ITEMS = 8, SHOWN_ROWS = 64, DIGITS = 6 };

static void print_elements(const tarn_value *tensor) {
    size_t count = tarn_tensor_count(tensor);
    char *line = NULL;
    for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        char *element = element_text(tensor, i, DIGITS);
        append(&line, " %s", element);
        free(element);
    }
    if (line)
        print_line(stdout, " %s%s", line, count > SHOWN_ELEMENTS ? " ..." : "");
    free(line);
}

static void print_maps(const tarn_value *maps) {
    const tarn_value *keys = tarn_map_keys(maps), *values = tarn_map_values(maps);
    size_t count = tarn_tensor_count(keys);
    size_t rows = tarn_value_kind(maps) == TARN_MAP ? 1 : (size_t)tarn_tensor_dims(values)[0];
    for (size_t row = 0; row < rows && row < SHOWN_ITEMS; row++) {
        char *line = format("{");
        for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
            char *key = element_text(keys, i, DIGITS);
            char *element = element_text(values, row * count + i, DIGITS);
            append(&line, "%s%s: %s", i ? ", " : "", key, element);
            free(element);
            free(key);
        }
        print_line(stdout, "  %s%s}", line, count > SHOWN_ELEMENTS ? ", ..." : "");
        free(line);
    }
    if (rows > SHOWN_ITEMS)
        puts("  ...");
}

void print_summary(const char *name, const tarn_value *value) {
    value = unwrap_optional(value);
    char *line = value_text(value);
    char *numbers =
        range_text(holds_real_numbers(unwrap_map(value)) ? range_of(value) : (range){0});
    print_line(stdout, "%s: %s%s", name, line, numbers);
    free(numbers);
    free(line);
    if (is_map(tarn_value_kind(value)))
        print_maps(value);
    print_elements(value);
    for (size_t i = 0; i < tarn_value_item_count(value) && i < SHOWN_ITEMS; i++) {
        char *item_name = format("%s[%zu]", name, i);
        print_summary(item_name, tarn_value_item(value, i));
        free(item_name);
    }
}

size_t class_count(const tarn_value *value) {
    value = unwrap_map(value);
    size_t rank = tarn_tensor_rank(value);
    if (!holds_real_numbers(value) || rank == 0 || tarn_tensor_count(value) == 0)
        return 0;
    const int64_t *dims = tarn_tensor_dims(value);
    while (rank > 2 && dims[rank - 1] == 1)
        rank--; /* classifiers that end in a pool give [N, C, 1, 1] */
    return (size_t)dims[rank - 1];
}

/* Highest first, NaN last, and ties in class order. */
static int by_score(const void *left, const void *right) {
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    if (!isnan(*a) != !isnan(*b))
        return isnan(*a) ? 1 : -1;
    if (*a > *b || *a < *b)
        return *a > *b ? -1 : 1;
    return (a > b) - (a < b);
}

/* A class is known by its key, or else by its position. */
static void print_ranking(const double *scores, size_t classes, size_t top, const labels *l,
                          const tarn_value *keys) {
    const double **order = allocate(classes, sizeof *order);
    for (size_t i = 0; i < classes; i++)
        order[i] = &scores[i];
    qsort(order, classes, sizeof *order, by_score);
    table rows = {.columns = "rllr"};
    bool named = l->count == classes;
    if (!named)
        rows.columns = "rlr";
    for (size_t i = 0; i < top && i < classes; i++) {
        size_t index = (size_t)(order[i] - scores);
        table_add(&rows, "%zu.", i + 1);
        if (named)
            table_add(&rows, "%s", l->names[index]);
        char *key = keys ? element_text(keys, index, DIGITS) : format("%zu", index);
        table_add(&rows, "class %s", key);
        free(key);
        table_add(&rows, "%g", *order[i]);
    }
    table_print(&rows);
    free(order);
}

bool print_top(const tarn_value *value, size_t top, const labels *l) {
    size_t classes = class_count(value);
    if (classes == 0)
        return true;
    const tarn_value *keys = tarn_map_keys(unwrap_optional(value));
    value = unwrap_map(value);
    size_t rows = tarn_tensor_count(value) / classes;
    double *scores = allocate(classes, sizeof *scores);
    bool ok = true;
    for (size_t row = 0; ok && row < rows && row < SHOWN_ROWS; row++) {
        if (rows > 1)
            printf("  row %zu:\n", row);
        ok = read_numbers(value, row * classes, classes, scores);
        if (ok)
            print_ranking(scores, classes, top, l, keys);
    }
    if (rows > SHOWN_ROWS)
        printf("  ... and %zu more row%s\n", rows - SHOWN_ROWS, plural(rows - SHOWN_ROWS));
    free(scores);
    return ok;
}
